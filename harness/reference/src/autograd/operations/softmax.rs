//! `softmax`, and the cross entropy that is built on its logarithm. Each saves a tensor as large as its input.

use super::{
    super::{Autograd, Variable, graph::Flow},
    layers::require_indices,
    packed,
    pointwise::mapped,
};
use crate::{DType, Error, Layout, Location, Result, error::require, layout::wrap_dim};

/// A target of this value counts for nothing.
const IGNORED: i128 = -100;

impl Autograd {
    pub fn softmax(&self, x: &Variable, dim: i64) -> Result<Variable> {
        x.require_computable()?;
        let dtype = self.full_precision(x, Location::Cuda);
        // The kernel itself widens only float16.
        let x = if x.dtype() == DType::Float16 { x.clone() } else { self.to(x, Some(dtype), None, None)? };
        self.normalised(&x, dim, dtype, false)
    }

    /// It saves its result.
    fn normalised(&self, x: &Variable, dim: i64, dtype: DType, is_logarithm: bool) -> Result<Variable> {
        wrap_dim(dim, x.rank())?;
        let (mut node, own) = (self.draft([x])?, x.dtype());
        let result = x.beside(Layout::contiguous(x.shape())?, dtype)?;
        packed(x)?;
        node.save_result(&result)?;
        node.finish_unary(result, move |flow @ Flow { grad, .. }, shape| {
            let gradient = grad.beside(Layout::contiguous(shape)?, own)?;
            let _product = (!is_logarithm).then(|| mapped([grad, flow.saved(0)])).transpose()?;
            packed(_product.as_ref().unwrap_or(grad))?;
            Ok(gradient)
        })
    }

    /// The mean over a batch of rows, each with the number of its class.
    pub fn cross_entropy(&self, x: &Variable, target: &Variable) -> Result<Variable> {
        x.require_computable()?;
        if x.rank() != 2 || target.rank() != 1 || target.dtype() != DType::Int64 || target.location() != x.location() {
            return Err(Error::Unmodelled("`cross_entropy`, but of a matrix and a row of int64 in one place".into()));
        }
        let x = self.raised(x, Location::Cpu)?;
        let logarithms = self.normalised(&x, 1, x.dtype(), true)?;
        let logarithms_in_full = self.raised(&logarithms, Location::Cuda)?;
        require!(
            x.shape()[0] == target.shape()[0],
            "there are {} targets for {} rows",
            target.shape()[0],
            x.shape()[0]
        );
        self.picked(&logarithms_in_full, target)
    }

    /// `nll_loss`. It saves both inputs, and the number of targets that counted.
    fn picked(&self, x: &Variable, target: &Variable) -> Result<Variable> {
        let mut node = self.draft([x])?;
        node.save(x)?;
        node.save(target)?;
        let (loss, count) = (x.new_empty(&[])?, x.new_empty(&[])?);
        packed(target)?;
        require_indices(target, x.shape()[1], Some(IGNORED))?;
        node.save_result(&count)?;
        node.finish_unary(loss, |flow, shape| {
            let gradient = flow.grad.new_empty(shape)?;
            packed(flow.saved(1)).map(|_| gradient)
        })
    }
}
