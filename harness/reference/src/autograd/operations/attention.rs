//! `scaled_dot_product_attention` by a fused kernel, which never holds the scores.

use super::{
    super::{Autograd, Variable, graph::Flow},
    accumulated, packed, require_alike,
};
use crate::{DType, Error, Layout, Result};

/// The memory-efficient kernel, which takes float32, pads its rows of statistics to a multiple of this.
const PADDED_ROWS: u64 = 32;

impl Autograd {
    /// It saves its inputs, its result, and one number for each row of the scores.
    pub fn attention(&self, query: &Variable, key: &Variable, value: &Variable) -> Result<Variable> {
        let (value, key, query) = (self.lowered(value)?, self.lowered(key)?, self.lowered(query)?);
        let inputs = [&query, &key, &value];
        require_alike("scaled_dot_product_attention", inputs)?;
        let is_fused = match (query.shape(), key.shape()) {
            (&[batch, heads, _, width], &[a, b, _, c]) if [batch, heads, width] == [a, b, c] => {
                let suits_device = query.dtype() != DType::Float64 && width % 8 == 0 && width <= 128;
                let has_plain_rows = inputs.iter().all(|x| x.layout().strides().last() == Some(&1));
                key.shape() == value.shape() && has_plain_rows && (suits_device || !query.is_on_device())
            }
            _ => false,
        };
        if !is_fused {
            return Err(Error::Unmodelled("attention that no fused kernel takes".into()));
        }
        let mut node = self.draft(inputs)?;
        inputs.iter().try_for_each(|input| node.save(input))?;
        let (is_efficient, mut rows) =
            (query.is_on_device() && query.dtype() == DType::Float32, query.shape()[..3].to_vec());
        let result = if is_efficient { by_position(&query)? } else { query.empty_like()? };
        if is_efficient {
            rows[2] = if node.is_wanted() { padded(rows[2], PADDED_ROWS) } else { 0 };
        }
        let mut kept = vec![query.beside(Layout::contiguous(&rows)?, accumulated(query.dtype()))?];
        if query.is_on_device() {
            query.machine().approximate("attention's kernel and its scratch space depend on the GPU");
            // The seed and the offset of a dropout.
            for count in [2 - i64::from(is_efficient), 1] {
                kept.push(query.beside(Layout::contiguous(&[count])?, DType::Int64)?);
            }
        }
        [&result].into_iter().chain(&kept).try_for_each(|x| node.save_result(x))?;
        node.finish(result, move |flow @ Flow { grad, .. }| {
            let gradient = |nth| {
                if grad.is_on_device() && !is_efficient {
                    flow.saved(nth).empty_like()
                } else {
                    by_position(flow.saved(nth))
                }
            };
            let _packed = packed(&flow.torch.transpose(grad, 1, 2)?.detach())?;
            // The kernel gives all three, whichever are needed.
            let all = (0..3).map(gradient).collect::<Result<Vec<_>>>()?;
            if let (&[batch, heads, rows, width], true) = (grad.shape(), grad.is_on_device()) {
                // It sums the query's in float32, in tiles, beside a number for each row. These are an A100's sizes.
                let (rows, width) = (padded(rows, 128), padded(width, if is_efficient { 64 } else { 32 }));
                let _sums = grad.beside(Layout::contiguous(&[batch, heads, rows])?, DType::Float32)?;
                grad.beside(Layout::contiguous(&[batch, heads, rows, width])?, DType::Float32)?;
            }
            all.into_iter().enumerate().map(|(nth, gradient)| flow.to(nth, |_| Ok(gradient))).collect()
        })
    }
}

fn padded(size: i64, multiple: u64) -> i64 {
    size.unsigned_abs().next_multiple_of(multiple) as i64
}

/// With the heads of each position side by side.
fn by_position(x: &Variable) -> Result<Variable> {
    let swapped = x.layout().transpose(1, 2)?;
    let tensor = x.new_empty(swapped.shape())?;
    Ok(tensor.view(tensor.view_with(|layout| layout.transpose(1, 2))?))
}
