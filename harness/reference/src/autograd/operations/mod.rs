//! The operations. Each says in one place what it allocates, what it saves, and what its gradient allocates.

mod attention;
mod in_place;
mod layers;
mod matmul;
mod pointwise;
mod reduce;
mod softmax;
mod views;

pub use pointwise::Argument;

use super::Variable;
use crate::{DType, Error, MemoryFormat, Result, Tensor};

/// What a kernel reads: the tensor itself, or else a contiguous temporary.
fn packed(x: &Tensor) -> Result<Tensor> {
    x.contiguous(MemoryFormat::Contiguous)
}

/// The dtype in which a kernel keeps its sums.
fn accumulated(dtype: DType) -> DType {
    if dtype == DType::Float64 { dtype } else { DType::Float32 }
}

/// PyTorch refuses most mixtures, each at a point of its own, and takes a few.
fn require_alike<'a>(name: &str, tensors: impl IntoIterator<Item = &'a Variable>) -> Result<()> {
    let mut first = None;
    tensors.into_iter().try_for_each(|x| {
        x.require_computable()?;
        match *first.get_or_insert((x.dtype(), x.location())) == (x.dtype(), x.location()) {
            true => Ok(()),
            false => Err(Error::Unmodelled(format!("`{name}` of tensors that differ in dtype or place"))),
        }
    })
}
