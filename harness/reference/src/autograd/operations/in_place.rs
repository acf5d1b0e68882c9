//! Operations that write into their first input, which takes their place in the graph.

use super::{
    super::{Autograd, Variable},
    Argument, pointwise,
};
use crate::{Error, Result, error::require, layout::broadcast_shapes};

impl Autograd {
    /// `Tensor.add_`.
    pub fn add_in_place(&self, x: &Variable, other: Argument) -> Result<()> {
        self.require_writable(x, other.tensor())?;
        self.adding(x, other, || written(x)).map(drop)
    }

    /// `Tensor.mul_`. For the other's gradient it has to copy what it overwrites.
    pub fn mul_in_place(&self, x: &Variable, other: Argument) -> Result<()> {
        self.require_writable(x, other.tensor())?;
        self.multiplying(x, other, true, || written(x)).map(drop)
    }

    /// `Tensor.relu_`.
    pub fn relu_in_place(&self, x: &Variable) -> Result<()> {
        self.require_writable(x, None)?;
        pointwise::rectified(self.draft([x])?, written(x)?).map(drop)
    }

    /// `Tensor.exp_`.
    pub fn exp_in_place(&self, x: &Variable) -> Result<()> {
        self.require_writable(x, None)?;
        pointwise::exponentiated(self.draft([x])?, written(x)?).map(drop)
    }

    /// `Tensor.copy_`. What it overwrites gets a gradient of zeros.
    pub fn copy_into(&self, x: &Variable, source: &Variable) -> Result<()> {
        self.require_writable(x, Some(source))?;
        let (node, dtype) = (self.draft([x, source])?, source.dtype());
        let result = node.finish(written(x)?, move |flow| {
            let grad = flow.grad;
            Ok(vec![
                flow.to(0, |shape| grad.new_empty(shape))?,
                flow.to(1, |_| flow.torch.to(grad, Some(dtype), None, None))?,
            ])
        });
        result.map(drop)
    }

    fn require_writable(&self, x: &Variable, other: Option<&Variable>) -> Result<()> {
        let unmodelled = |what: &str| Err(Error::Unmodelled(format!("writing in place {what}")));
        [x].into_iter().chain(other).try_for_each(Variable::require_computable)?;
        if self.is_recording() && [x].into_iter().chain(other).any(Variable::requires_grad) {
            if x.base().is_some() {
                return unmodelled("through a view, with gradients");
            }
            require!(!(x.requires_grad() && x.is_leaf()), "a leaf that requires gradients cannot be changed in place");
            if x.is_mentioned() {
                return unmodelled("with gradients, to a gradient or to an input that another operation has saved");
            }
        }
        let Some(other) = other else { return x.require_writable() };
        if other.location() != x.location() || other.storage().id() == x.storage().id() {
            return unmodelled("from another device, or from the same storage");
        }
        x.require_writable()?;
        require!(
            broadcast_shapes(x.shape(), other.shape())? == x.shape(),
            "{:?} does not fit into {:?}",
            other.shape(),
            x.shape()
        );
        Ok(())
    }
}

fn written(x: &Variable) -> Result<Variable> {
    x.overwrite().map(|()| x.clone())
}
