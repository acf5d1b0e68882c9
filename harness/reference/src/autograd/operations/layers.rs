//! `layer_norm` and `embedding`.

use super::{
    super::{Autograd, Variable, graph::Flow},
    accumulated, packed, require_alike,
};
use crate::{DType, Error, Layout, Location, Result, Scalar, Tensor, error::require};

/// For more indices than this, the gradient of an embedding sorts them.
const FEW_INDICES: i64 = 3072;
/// From this many rows, the gradient of a norm's weight may be summed in parts.
const MANY_ROWS: i64 = 1 << 16;

impl Autograd {
    /// It saves its inputs, and the mean and the deviation of each row.
    pub fn layer_norm(
        &self,
        x: &Variable,
        shape: &[i64],
        weight: Option<&Variable>,
        bias: Option<&Variable>,
    ) -> Result<Variable> {
        let raised = |x: Option<&Variable>| x.map(|x| self.raised(x, Location::Cuda)).transpose();
        let (bias, weight, x) = (raised(bias)?, raised(weight)?, self.raised(x, Location::Cuda)?);
        let inputs = Vec::from_iter([&x].into_iter().chain(&weight).chain(&bias));
        // The host takes weights of full precision for an input of less.
        let is_mixed = !x.is_on_device()
            && x.dtype().size() == 2
            && inputs[1..].iter().all(|it| it.dtype() == DType::Float32 && !it.is_on_device());
        x.require_computable()?;
        require_alike("layer_norm", inputs[usize::from(is_mixed)..].iter().copied())?;
        let suits = !shape.is_empty() && x.shape().ends_with(shape) && inputs[1..].iter().all(|it| it.shape() == shape);
        require!(suits, "the input does not end in {shape:?}, or a weight has another shape");

        let mut node = self.draft(inputs.iter().copied())?;
        inputs.iter().try_for_each(|input| node.save(input))?;
        let temporaries = inputs.iter().map(|input| packed(input)).collect::<Result<Vec<_>>>()?;
        let result = x.new_empty(x.shape())?;
        let rows = x.layout().nelement() / shape.iter().product::<i64>();
        let dtype = if x.is_on_device() { accumulated(x.dtype()) } else { inputs[inputs.len() - 1].dtype() };
        let statistics =
            [x.beside(Layout::contiguous(&[rows])?, dtype)?, x.beside(Layout::contiguous(&[rows])?, dtype)?];
        drop(temporaries);
        statistics.iter().try_for_each(|statistic| node.save_result(statistic))?;
        let count = inputs.len();
        node.finish(result, move |flow @ Flow { grad, .. }| {
            let _temporaries = (0..count).map(|nth| packed(flow.saved(nth))).collect::<Result<Vec<_>>>()?;
            let gradients = (0..count).map(|nth| flow.to(nth, |shape| flow.saved(nth).new_empty(shape))).collect();
            packed(grad)?;
            if grad.is_on_device() && rows >= MANY_ROWS && count > 1 {
                grad.machine()
                    .approximate("the gradient of a norm over many rows takes scratch space that depends on the GPU");
            }
            gradients
        })
    }

    /// It saves the indices. The gradient is as large as the whole weight.
    pub fn embedding(&self, indices: &Variable, weight: &Variable) -> Result<Variable> {
        weight.require_computable()?;
        require!(weight.rank() == 2, "an embedding's weight has two dimensions");
        require!(matches!(indices.dtype(), DType::Int64 | DType::Int32), "indices are int64 or int32");
        if indices.location() != weight.location() || indices.layout().nelement() == 0 {
            return Err(Error::Unmodelled("`embedding` with no indices, or with those of another device".into()));
        }
        let mut node = self.draft([weight])?;
        node.save(indices)?;
        let flat = Tensor::reshape(indices, &[-1])?;
        let result = weight.new_empty(&[indices.shape(), &weight.shape()[1..]].concat())?;
        drop(flat);
        require_indices(indices, weight.shape()[0], None)?;
        node.finish_unary(result, |flow @ Flow { grad, .. }, shape| {
            let _temporaries = (packed(flow.saved(0))?, packed(grad)?);
            if grad.is_on_device() && flow.saved(0).layout().nelement() > FEW_INDICES {
                grad.machine().approximate(
                    "the gradient of an embedding sorts many indices in scratch space that depends on the GPU",
                );
            }
            grad.new_empty(shape)
        })
    }
}

/// The host refuses an index that is out of range. On the device, one ends the process.
pub(super) fn require_indices(indices: &Variable, count: i64, ignored: Option<i128>) -> Result<()> {
    let is_valid = |value: &Scalar| matches!(*value, Scalar::Int(index) if (0..count.into()).contains(&index) || Some(index) == ignored);
    match indices.values()?.into_iter().find(|value| !is_valid(value)) {
        Some(index) if indices.is_on_device() => {
            Err(Error::Undefined(format!("index {index} is past {count}, which ends the process")))
        }
        Some(index) => Err(Error::Invalid(format!("index {index} is not below {count}"))),
        None => Ok(()),
    }
}
