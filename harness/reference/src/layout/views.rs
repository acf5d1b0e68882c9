//! Views that reorder, drop, add or shorten dimensions. Each is the `Tensor` method of the same name.

use super::{Layout, wrap_dim};
use crate::{
    Result,
    error::{add, mul, require},
};

impl Layout {
    pub fn transpose(&self, dim0: i64, dim1: i64) -> Result<Self> {
        let (a, b) = (wrap_dim(dim0, self.rank())?, wrap_dim(dim1, self.rank())?);
        let mut layout = self.clone();
        if a != b {
            layout.shape.swap(a, b);
            layout.strides.swap(a, b);
        }
        Self::new(layout.shape, layout.strides, layout.offset)
    }

    pub fn permute(&self, dims: &[i64]) -> Result<Self> {
        require!(dims.len() == self.rank(), "{dims:?} does not order {} dimensions", self.rank());
        let order = dims.iter().map(|&dim| wrap_dim(dim, self.rank())).collect::<Result<Vec<_>>>()?;
        require!((0..self.rank()).all(|dim| order.contains(&dim)), "{dims:?} repeats a dimension");
        self.with_dims(order.into_iter().map(|dim| (self.shape[dim], self.strides[dim])))
    }

    pub fn squeeze(&self, dim: Option<i64>) -> Result<Self> {
        let only = dim.map(|dim| wrap_dim(dim, self.rank())).transpose()?;
        let stays = |dim, size| size != 1 || only.is_some_and(|only| only != dim);
        self.with_dims(self.dims().enumerate().filter(|&(dim, (size, _))| stays(dim, size)).map(|(_, dim)| dim))
    }

    pub fn unsqueeze(&self, dim: i64) -> Result<Self> {
        let dim = wrap_dim(dim, self.rank() + 1)?;
        let stride = self.dims().nth(dim).map_or(Ok(1), |(size, stride)| mul(size, stride))?;
        self.with_dims(self.dims().take(dim).chain([(1, stride)]).chain(self.dims().skip(dim)))
    }

    pub fn expand(&self, shape: &[i64]) -> Result<Self> {
        let own = &self.shape;
        require!(shape.len() >= self.rank(), "shape {own:?} cannot expand to fewer dimensions, {shape:?}");
        let mut old = self.dims().rev();
        let mut dims: Vec<(i64, i64)> = Vec::with_capacity(shape.len());
        for &wanted in shape.iter().rev() {
            let (size, stride) = match old.next() {
                Some(dim) if wanted == -1 => {
                    dims.push(dim);
                    continue;
                }
                Some(dim) => dim,
                None => (1, dims.last().map_or(Ok(0), |&(size, stride)| mul(size, stride))?),
            };
            require!(wanted >= 0 && (size == wanted || size == 1), "shape {own:?} cannot expand to {shape:?}");
            dims.push((wanted, if size == wanted { stride } else { 0 }));
        }
        self.with_dims(dims.into_iter().rev())
    }

    pub fn narrow(&self, dim: i64, start: i64, length: i64) -> Result<Self> {
        require!(self.rank() > 0, "a 0-dimensional tensor cannot be narrowed");
        let dim = wrap_dim(dim, self.rank())?;
        let size = self.shape[dim];
        let first = if start < 0 { start + size } else { start };
        let inside = first >= 0 && length >= 0 && first <= size - length;
        require!(inside, "{length} elements from {start} do not lie in a dimension of size {size}");
        self.stepped(dim, first, length, 1)
    }

    /// Keeps `count` elements of a dimension, `step` apart from `first` on.
    pub(super) fn stepped(&self, dim: usize, first: i64, count: i64, step: i64) -> Result<Self> {
        let mut layout = self.clone();
        layout.offset = add(self.offset, mul(first, self.strides[dim])?)?;
        layout.shape[dim] = count;
        layout.strides[dim] = mul(self.strides[dim], step)?;
        Ok(layout)
    }

    pub fn diagonal(&self, offset: i64, dim1: i64, dim2: i64) -> Result<Self> {
        let (rows, columns) = (wrap_dim(dim1, self.rank())?, wrap_dim(dim2, self.rank())?);
        require!(rows != columns, "a diagonal needs two different dimensions");
        let (shifted, other) = if offset < 0 { (rows, columns) } else { (columns, rows) };
        let shift = offset.saturating_abs();
        let length = (self.shape[shifted] - shift).clamp(0, self.shape[other]);
        let start = self.stepped(shifted, if length == 0 { 0 } else { shift }, length, 1)?;
        let rest = self.dims().enumerate().filter(|&(dim, _)| dim != rows && dim != columns).map(|(_, dim)| dim);
        start.with_dims(rest.chain([(length, add(self.strides[rows], self.strides[columns])?)]))
    }

    pub fn unfold(&self, dimension: i64, size: i64, step: i64) -> Result<Self> {
        let dim = wrap_dim(dimension, self.rank())?;
        let (length, stride) = self.dims().nth(dim).unwrap_or((1, 1));
        require!((0..=length).contains(&size), "a window of {size} does not fit a dimension of size {length}");
        require!(step > 0, "step {step} is not positive");
        let count = add((length - size) / step, 1)?;
        let windows = if self.rank() == 0 { self.clone() } else { self.stepped(dim, 0, count, step)? };
        self.with_dims(windows.dims().chain([(size, stride)]))
    }
}
