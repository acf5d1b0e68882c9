//! Where a tensor's elements lie in its storage. A layout is a plain value, and each view is a pure function of it.

mod format;
mod index;
mod propagate;
mod reshape;
mod views;

pub use format::MemoryFormat;
pub use index::Index;
pub(crate) use propagate::broadcast_shapes;

use crate::{
    Error, Result,
    error::{add, mul, product, require},
};

/// The most dimensions that the model gives a tensor.
const MAX_RANK: usize = 1024;

/// Sizes, strides and offset, all counted in elements. None is negative, and the element count fits an `i64`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    shape: Vec<i64>,
    strides: Vec<i64>,
    offset: i64,
}

impl Layout {
    pub fn new(shape: Vec<i64>, strides: Vec<i64>, offset: i64) -> Result<Self> {
        if shape.len() > MAX_RANK {
            return Err(Error::PastLimit(format!("a tensor may have at most {MAX_RANK} dimensions")));
        }
        require!(shape.len() == strides.len(), "shape {shape:?} and strides {strides:?} differ in length");
        require!(shape.iter().all(|&size| size >= 0), "shape {shape:?} has a negative size");
        require!(strides.iter().all(|&stride| stride >= 0) => Layout, "strides {strides:?} include a negative one");
        require!(offset >= 0, "offset {offset} is negative");
        product(&shape)?;
        Ok(Self { shape, strides, offset })
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn nelement(&self) -> i64 {
        self.shape.iter().product()
    }

    /// The elements that a storage must have to hold this layout. An empty layout needs none, wherever it starts.
    pub fn extent(&self) -> Result<i64> {
        if self.nelement() == 0 {
            return Ok(0);
        }
        self.dims().try_fold(add(self.offset, 1)?, |end, (size, stride)| add(end, mul(size - 1, stride)?))
    }

    /// The storage position of the `nth` element in row-major order.
    pub fn position(&self, mut nth: i64) -> i64 {
        self.dims().rev().fold(self.offset, |position, (size, stride)| {
            let index = nth % size;
            nth /= size;
            position + index * stride
        })
    }

    /// The inverse of [`Self::position`], for a dense layout that starts at 0.
    pub(crate) fn nth_at(&self, position: i64) -> i64 {
        self.dims().filter(|&(size, _)| size > 1).fold(0, |nth, (size, stride)| nth * size + position / stride % size)
    }

    /// Size and stride, outermost dimension first.
    pub(crate) fn dims(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Other dimensions at the same offset.
    fn with_dims(&self, dims: impl IntoIterator<Item = (i64, i64)>) -> Result<Self> {
        let (shape, strides) = dims.into_iter().unzip();
        Self::new(shape, strides, self.offset)
    }
}

/// Resolves a dimension that may count from the end. A 0-dimensional tensor accepts 0 and -1.
pub(crate) fn wrap_dim(dim: i64, rank: usize) -> Result<usize> {
    let rank = rank.max(1) as i64;
    require!((-rank..rank).contains(&dim), "dimension {dim} is outside {} to {}", -rank, rank - 1);
    Ok(dim.rem_euclid(rank) as usize)
}
