//! Autocast: the casts that an operation makes of its inputs, and the cache of those of weights.

use std::collections::HashMap;

use super::{Autograd, Variable, variable::Mention};
use crate::{DType, Location, Result};

/// The low precision of each place where autocast is on.
#[derive(Clone, Copy, Default)]
pub(super) struct Dtypes {
    host: Option<DType>,
    device: Option<DType>,
}

impl Dtypes {
    pub fn set(&mut self, location: Location, dtype: DType) {
        *if location == Location::Cuda { &mut self.device } else { &mut self.host } = Some(dtype);
    }

    pub fn is_on(self) -> bool {
        self.host.or(self.device).is_some()
    }
}

/// By the address of the weight.
pub(super) type Cache = HashMap<usize, (Mention, Variable)>;

impl Autograd {
    /// The low precision, if autocast would touch this tensor.
    pub(super) fn low_precision(&self, x: &Variable) -> Option<DType> {
        let Dtypes { host, device } = self.0.modes.borrow().autocast;
        let dtype = match x.location() {
            Location::Cuda => device,
            Location::Cpu => host,
            _ => None,
        };
        dtype.filter(|_| x.dtype().is_floating() && x.dtype() != DType::Float64)
    }

    /// For an operation that runs in low precision. A weight's cast is kept until the outermost block ends.
    pub(super) fn lowered(&self, x: &Variable) -> Result<Variable> {
        let Some(dtype) = self.low_precision(x).filter(|&dtype| dtype != x.dtype()) else { return Ok(x.clone()) };
        if !(x.dtype() == DType::Float32 && x.requires_grad() && x.is_leaf() && x.base().is_none()) {
            return self.to(x, Some(dtype), None, None);
        }
        let weight = x.mention();
        if let Some((_, cast)) = self.0.casts.borrow().get(&weight.address()) {
            return Ok(cast.clone());
        }
        let cast = self.within(|modes| modes.is_no_grad = false, || self.to(x, Some(dtype), None, None))?;
        self.0.casts.borrow_mut().insert(weight.address(), (weight, cast.clone()));
        Ok(cast)
    }

    /// The dtype of an operation that runs in full precision in that place.
    pub(super) fn full_precision(&self, x: &Variable, place: Location) -> DType {
        if x.location() == place && self.low_precision(x).is_some() { DType::Float32 } else { x.dtype() }
    }

    pub(super) fn raised(&self, x: &Variable, place: Location) -> Result<Variable> {
        self.to(x, Some(self.full_precision(x, place)), None, None)
    }
}
