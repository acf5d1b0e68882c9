//! `torch.nn` models: the parameters and buffers of each layer, and the memory that a whole model takes.

mod attention;
mod convolution;
mod forward;
mod layer;
mod module;
mod recurrent;

pub use attention::{Attention, Transformer};
pub use convolution::{Convolution, Padding};
pub use layer::{BatchNorm, Layer, Sizes};
pub use module::{Entry, MAX_LAYERS, Module};
pub use recurrent::Recurrent;

use crate::{Result, error::require};

/// A tensor that a layer holds.
#[derive(Debug, Clone)]
struct Slot {
    shape: Vec<i64>,
    nelement: i64,
    role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The parameter named `weight`, which can be tied.
    Weight,
    Parameter,
    Buffer,
    /// An int64 buffer, which keeps its dtype when the model is cast.
    Counter,
}

/// A layer's tensors in the order in which `Module.to` moves them: children, parameters, buffers.
#[derive(Default)]
struct Slots(Vec<Slot>);

impl Slots {
    fn add(self, role: Role, shape: &[i64]) -> Result<Self> {
        self.add_if(true, role, shape)
    }

    fn add_if(mut self, present: bool, role: Role, shape: &[i64]) -> Result<Self> {
        if present {
            require!(shape.iter().all(|&size| size >= 0), "a parameter of shape {shape:?} has a negative size");
            self.0.push(Slot { shape: shape.into(), nelement: crate::error::product(shape)?, role });
        }
        Ok(self)
    }

    /// A weight, and a bias for each of its outputs.
    fn affine(self, role: Role, outputs: i64, inputs: &[i64], bias: bool) -> Result<Self> {
        self.add(role, &[&[outputs], inputs].concat())?.add_if(bias, Role::Parameter, &[outputs])
    }
}

fn require_probability(dropout: Option<f64>) -> Result<()> {
    require!(dropout.is_none_or(|p| (0.0..=1.0).contains(&p)), "dropout must lie between 0 and 1");
    Ok(())
}

/// The default of the flags that are on unless turned off.
fn on() -> bool {
    true
}

fn one() -> i64 {
    1
}
