//! `sum` and `mean`, which save nothing.

use super::{
    super::{Autograd, Variable},
    pointwise::mapped,
};
use crate::{DType, Layout, Location, Result, error::require, layout::wrap_dim};

/// No thread of the device's kernel takes more elements than this before a sum is split between blocks of threads.
const PER_THREAD: i64 = 255;
/// The threads of a block that share a sum along the innermost dimension, and the fewest that share any other.
const THREADS: [i64; 2] = [512, 4];

impl Autograd {
    /// With no `dims`, over all. The gradient is a view of the one that it is given.
    pub fn sum(&self, x: &Variable, dims: Option<&[i64]>, keepdim: bool) -> Result<Variable> {
        let reduction = Reduction::of(x, dims, keepdim)?;
        let result = reduction.result(x, self.full_precision(x, Location::Cuda))?;
        self.draft([x])?.finish_unary(result, move |flow, shape| reduction.spread(flow.torch, flow.grad, shape))
    }

    pub fn mean(&self, x: &Variable, dims: Option<&[i64]>, keepdim: bool) -> Result<Variable> {
        let reduction = Reduction::of(x, dims, keepdim)?;
        let result = reduction.result(x, x.dtype())?;
        self.draft([x])?
            .finish_unary(result, move |flow, shape| reduction.spread(flow.torch, &mapped([flow.grad])?, shape))
    }

    /// Undoes broadcasting.
    pub(in super::super) fn sum_to(&self, grad: &Variable, shape: &[i64]) -> Result<Variable> {
        if shape.is_empty() {
            return self.sum(grad, None, false);
        } else if grad.shape() == shape {
            return Ok(grad.clone());
        }
        let added = grad.rank() - shape.len();
        let dims = (0..grad.rank()).filter(|&dim| dim < added || shape[dim - added] != grad.shape()[dim]);
        let sum = self.sum(grad, Some(&Vec::from_iter(dims.map(|dim| dim as i64))), true)?;
        if added > 0 { self.view(&sum, shape) } else { Ok(sum) }
    }
}

struct Reduction {
    /// For each dimension.
    is_reduced: Vec<bool>,
    keepdim: bool,
    is_total: bool,
}

impl Reduction {
    fn of(x: &Variable, dims: Option<&[i64]>, keepdim: bool) -> Result<Self> {
        x.require_computable()?;
        let dims = dims.unwrap_or_default();
        let mut is_reduced = vec![dims.is_empty(); x.rank().max(1)];
        for &dim in dims {
            require!(
                !std::mem::replace(&mut is_reduced[wrap_dim(dim, x.rank())?], true),
                "dimension {dim} is named twice"
            );
        }
        Ok(Self { is_reduced, keepdim, is_total: dims.is_empty() })
    }

    fn result(&self, x: &Variable, dtype: DType) -> Result<Variable> {
        let sizes = x.shape().iter().zip(&self.is_reduced);
        let shape = Vec::from_iter(
            sizes.filter_map(|(&size, &is_reduced)| if is_reduced { self.keepdim.then_some(1) } else { Some(size) }),
        );
        let result = x.beside(Layout::contiguous(&shape)?, dtype)?;
        let is_innermost = x.layout().is_contiguous() && self.is_reduced.is_sorted();
        let is_split =
            x.layout().nelement() / result.layout().nelement() > PER_THREAD * THREADS[usize::from(!is_innermost)];
        if x.is_on_device() && (is_split || x.layout().extent()?.max(x.layout().nelement()) > i64::from(i32::MAX) / 8) {
            x.machine().approximate("a long sum takes scratch space that depends on the GPU");
        }
        Ok(result)
    }

    fn spread(&self, torch: &Autograd, grad: &Variable, shape: &[i64]) -> Result<Variable> {
        let mut gone = (0..shape.len()).filter(|&dim| self.is_reduced[dim] && !self.keepdim && !self.is_total);
        torch.expand(&gone.try_fold(grad.clone(), |grad, dim| torch.unsqueeze(&grad, dim as i64))?, shape)
    }
}
