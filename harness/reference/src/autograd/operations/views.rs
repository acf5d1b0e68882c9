//! Views, copies and joins. None saves a tensor.

use super::super::{Autograd, Variable};
use crate::{
    DType, Error, Layout, Location, MemoryFormat, Result, Tensor,
    layout::{Index, wrap_dim},
};

impl Autograd {
    /// `undo` is given the gradient, and the shape of `x`.
    fn viewed(
        &self,
        x: &Variable,
        view: impl FnOnce(&Layout) -> Result<Layout>,
        undo: impl Fn(&Self, &Variable, &[i64]) -> Result<Variable> + 'static,
    ) -> Result<Variable> {
        let node = self.draft([x])?;
        node.finish_unary(x.view(x.view_with(view)?), move |flow, shape| undo(flow.torch, flow.grad, shape))
    }

    /// A view whose gradient is not modelled.
    pub fn untracked_view(
        &self,
        name: &str,
        x: &Variable,
        view: impl FnOnce(&Layout) -> Result<Layout>,
    ) -> Result<Variable> {
        self.require_untracked(name, [x].into_iter())?;
        Ok(x.view(x.view_with(view)?))
    }

    pub fn view(&self, x: &Variable, shape: &[i64]) -> Result<Variable> {
        self.viewed(x, |layout| layout.view(shape), Self::reshape)
    }

    pub fn reshape(&self, x: &Variable, shape: &[i64]) -> Result<Variable> {
        match x.layout().regroup(shape)? {
            Some(layout) => self.viewed(x, |_| Ok(layout), Self::reshape),
            None => self.reshaped_result(self.copy(x, MemoryFormat::Contiguous)?, shape),
        }
    }

    /// Another shape for a temporary, which PyTorch does not count as a view of it.
    pub(super) fn reshaped_result(&self, x: Variable, shape: &[i64]) -> Result<Variable> {
        let result = x.view_with(|layout| layout.view(shape))?;
        self.draft([&x])?.finish_unary(result.into(), |flow, shape| flow.torch.reshape(flow.grad, shape))
    }

    pub fn flatten(&self, x: &Variable, start_dim: i64, end_dim: i64) -> Result<Variable> {
        x.layout().flattened_shape(start_dim, end_dim)?.map_or_else(|| Ok(x.clone()), |shape| self.reshape(x, &shape))
    }

    pub fn expand(&self, x: &Variable, shape: &[i64]) -> Result<Variable> {
        self.viewed(x, |layout| layout.expand(shape), Self::sum_to)
    }

    pub fn transpose(&self, x: &Variable, a: i64, b: i64) -> Result<Variable> {
        self.viewed(x, |layout| layout.transpose(a, b), move |torch, grad, _| torch.transpose(grad, a, b))
    }

    /// `Tensor.mT`.
    pub(super) fn transposed(&self, x: &Variable) -> Result<Variable> {
        self.transpose(x, -2, -1)
    }

    pub fn permute(&self, x: &Variable, dims: &[i64]) -> Result<Variable> {
        let mut inverse = Vec::from_iter(0..dims.len() as i64);
        inverse.sort_by_key(|&place| dims[place as usize].rem_euclid(dims.len() as i64));
        self.viewed(x, |layout| layout.permute(dims), move |torch, grad, _| torch.permute(grad, &inverse))
    }

    pub fn squeeze(&self, x: &Variable, dim: Option<i64>) -> Result<Variable> {
        let undo = move |torch: &Self, grad: &Variable, shape: &[i64]| {
            let only = dim.map(|dim| wrap_dim(dim, shape.len())).transpose()?;
            let mut gone = (0..shape.len()).filter(|&at| shape[at] == 1 && only.is_none_or(|only| only == at));
            gone.try_fold(grad.clone(), |grad, at| torch.unsqueeze(&grad, at as i64))
        };
        self.viewed(x, |layout| layout.squeeze(dim), undo)
    }

    pub fn unsqueeze(&self, x: &Variable, dim: i64) -> Result<Variable> {
        self.viewed(x, |layout| layout.unsqueeze(dim), move |torch, grad, _| torch.squeeze(grad, Some(dim)))
    }

    /// The gradient of a part is as large as the whole.
    fn part(&self, x: &Variable, view: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Variable> {
        self.viewed(x, view, |_, grad, whole| grad.new_empty(whole))
    }

    pub fn narrow(&self, x: &Variable, dim: i64, start: i64, length: i64) -> Result<Variable> {
        self.part(x, |layout| layout.narrow(dim, start, length))
    }

    /// Each item of the index is an operation of its own.
    pub fn index(&self, x: &Variable, index: &Index) -> Result<Variable> {
        let mut steps = Vec::new();
        let is_tracked = x.requires_grad();
        let layout = x
            .layout()
            .index_by_steps(index, |step, new_axis| steps.extend(is_tracked.then(|| (step.clone(), new_axis))))?;
        let last = steps.into_iter().try_fold(x.clone(), |x, (step, new_axis)| match new_axis {
            Some(dim) => self.unsqueeze(&x, dim),
            None => self.part(&x, |_| Ok(step)),
        })?;
        self.viewed(&last, |_| Ok(layout), |_, grad, _| Ok(grad.clone()))
    }

    /// `Tensor.clone`.
    pub fn copy(&self, x: &Variable, format: MemoryFormat) -> Result<Variable> {
        self.copied(x, |x| x.copy(format))
    }

    pub fn contiguous(&self, x: &Variable, format: MemoryFormat) -> Result<Variable> {
        self.copied(x, |x| x.contiguous(format))
    }

    pub fn to(
        &self,
        x: &Variable,
        dtype: Option<DType>,
        location: Option<Location>,
        format: Option<MemoryFormat>,
    ) -> Result<Variable> {
        self.copied(x, |x| x.to(dtype, location, format))
    }

    /// Gives `x` itself if no copy is made.
    fn copied(&self, x: &Variable, copy: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Variable> {
        let result = copy(x)?;
        if result.storage().id() == x.storage().id() {
            return Ok(x.clone());
        }
        let (dtype, location) = (x.dtype(), x.location());
        self.draft([x])?
            .finish_unary(result.into(), move |flow, _| flow.torch.to(flow.grad, Some(dtype), Some(location), None))
    }

    pub fn cat(&self, parts: &[&Variable], dim: i64) -> Result<Variable> {
        self.joined(parts, dim, Tensor::cat, false)
    }

    pub fn stack(&self, parts: &[&Variable], dim: i64) -> Result<Variable> {
        self.joined(parts, dim, Tensor::stack, true)
    }

    /// Each part's gradient is a view of the whole one.
    fn joined(
        &self,
        parts: &[&Variable],
        dim: i64,
        join: fn(&[Tensor], i64) -> Result<Tensor>,
        adds_dim: bool,
    ) -> Result<Variable> {
        let is_promoted = |x: &&Variable| {
            !x.is_on_device() && self.low_precision(x).is_some_and(|low| ![low, DType::Float32].contains(&x.dtype()))
        };
        if parts.iter().any(is_promoted) {
            return Err(Error::Unmodelled("joining, under autocast, tensors of another low precision".into()));
        }
        let node = self.draft(parts.iter().copied())?;
        let result = Variable::from(join(&Vec::from_iter(parts.iter().map(|&part| Tensor::clone(part))), dim)?);
        if !node.is_wanted() {
            return Ok(result);
        }
        let at = wrap_dim(dim, result.rank())?;
        let lengths = Vec::from_iter(parts.iter().map(|part| if adds_dim { 1 } else { part.shape()[at] }));
        node.finish(result, move |flow| {
            let mut end = 0;
            let gradient = |(nth, &length)| {
                end += length;
                flow.to(nth, |_| {
                    let part = flow.torch.narrow(flow.grad, dim, end - length, length)?;
                    if adds_dim { flow.torch.squeeze(&part, Some(dim)) } else { Ok(part) }
                })
            };
            lengths.iter().enumerate().map(gradient).collect()
        })
    }
}
