//! The strides of a new tensor that is computed from others. PyTorch keeps its inputs' order of dimensions.

use std::cmp::Ordering;

use super::{Layout, MemoryFormat};
use crate::{Result, error::require};

impl Layout {
    /// The layout of a copy, as `torch.empty_like` gives it.
    pub fn like(&self, format: MemoryFormat) -> Result<Self> {
        match format {
            MemoryFormat::Preserve if self.is_dense() => Ok(Self { offset: 0, ..self.clone() }),
            MemoryFormat::Preserve => Self::nested(&self.shape, &stride_order(&self.shape, &[&self.strides]), 1),
            _ => Self::dense(&self.shape, format),
        }
    }

    /// The layout of the result of an elementwise operation. Where the operands disagree, the first decides.
    pub fn elementwise(operands: &[Self]) -> Result<Self> {
        let shape = operands.iter().try_fold(vec![], |shape, operand| broadcast_shapes(&shape, &operand.shape))?;
        if operands.iter().all(|operand| operand.shape == shape) {
            for format in [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast] {
                if operands.iter().all(|operand| operand.is_contiguous_in(format)) {
                    return Self::dense(&shape, format);
                }
            }
            if operands.iter().all(|operand| operand.is_dense() && operand.strides == operands[0].strides) {
                return operands[0].like(MemoryFormat::Preserve);
            }
        }
        let strides: Vec<_> = operands.iter().map(|operand| operand.broadcast_strides(&shape)).collect();
        let order = stride_order(&shape, &strides.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let row_major = order.iter().rev().is_sorted();
        Self::nested(&shape, &order, i64::from(row_major))
    }

    /// As [`Self::elementwise`], by the rules that PyTorch has in Python for the meta device. The shapes are all alike.
    pub(crate) fn elementwise_on_meta(operands: &[Self]) -> Result<Self> {
        let shape = &operands[0].shape;
        let are_all = |format| operands.iter().all(|operand| operand.is_contiguous_in(format));
        let order = match (are_all(MemoryFormat::Contiguous), are_all(MemoryFormat::ChannelsLast)) {
            (true, false) => return Self::contiguous(shape),
            (false, true) => vec![1, 3, 2, 0],
            _ => stride_order(shape, &operands.iter().map(Self::strides).collect::<Vec<_>>()),
        };
        Self::nested(shape, &order, 1)
    }

    /// Whether a copy from one to the other moves a single run of bytes.
    pub(crate) fn is_one_run_with(&self, other: &Self) -> bool {
        let alike = self.dims().zip(&other.strides).all(|((size, from), &to)| size == 1 || from == to);
        self.nelement() == 0 || (alike && self.is_dense())
    }

    /// Unlike in [`Self::expand`], a new dimension of size 1 has stride 0 too.
    fn broadcast_strides(&self, shape: &[i64]) -> Vec<i64> {
        let added = shape.len() - self.rank();
        let own = self.dims().zip(&shape[added..]).map(|((size, stride), &full)| if size == full { stride } else { 0 });
        std::iter::repeat_n(0, added).chain(own).collect()
    }
}

pub(crate) fn broadcast_shapes(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let (longer, shorter) = if a.len() > b.len() { (a, b) } else { (b, a) };
    let mut shape = longer.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        require!(*size == other || *size == 1 || other == 1, "shapes {a:?} and {b:?} do not broadcast");
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

/// The dimensions, innermost first. A stride of 0 says nothing about order, so the comparison is partial, and the
/// result depends on the sort: it has to be this insertion sort, which steps over undecided pairs.
fn stride_order(shape: &[i64], operands: &[&[i64]]) -> Vec<usize> {
    let compare = |a: usize, b: usize| {
        operands.iter().filter(|strides| strides[a] != 0 && strides[b] != 0).find_map(|strides| {
            match strides[a].cmp(&strides[b]) {
                Ordering::Equal => (shape[a] > shape[b]).then_some(Ordering::Greater),
                decided => Some(decided),
            }
        })
    };
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    for start in 1..order.len() {
        let mut moving = start;
        for inner in (0..start).rev() {
            match compare(order[inner], order[moving]) {
                Some(Ordering::Greater) => {
                    order.swap(inner, moving);
                    moving = inner;
                }
                Some(_) => break,
                None => {}
            }
        }
    }
    order
}
