//! Views that regroup the same elements, or the same bytes.

use super::{Layout, wrap_dim};
use crate::{
    Result,
    error::{mul, product, require},
};

impl Layout {
    /// The same elements under another shape, or `None` if no strides can express that. One size may be -1.
    pub fn regroup(&self, shape: &[i64]) -> Result<Option<Self>> {
        let shape = self.infer_shape(shape)?;
        let strides = match self.nelement() {
            0 if shape == self.shape => Some(self.strides.clone()),
            0 => Some(Self::contiguous(&shape)?.strides),
            _ => self.regrouped_strides(&shape)?,
        };
        strides.map(|strides| Self::new(shape, strides, self.offset)).transpose()
    }

    /// `Tensor.view(shape)`.
    pub fn view(&self, shape: &[i64]) -> Result<Self> {
        self.regroup(shape)?.ok_or_else(|| {
            let Self { shape: old, strides, .. } = self;
            crate::Error::Layout(format!(
                "shape {old:?} with strides {strides:?} has no view as {shape:?}; use reshape"
            ))
        })
    }

    fn infer_shape(&self, shape: &[i64]) -> Result<Vec<i64>> {
        let known: Vec<_> = shape.iter().copied().filter(|&size| size != -1).collect();
        require!(known.iter().all(|&size| size >= 0), "shape {shape:?} has a negative size");
        require!(shape.len() - known.len() <= 1, "shape {shape:?} has more than one -1");
        let (count, given) = (self.nelement(), product(&known)?);
        let fits = if known.len() == shape.len() { given == count } else { given > 0 && count % given == 0 };
        require!(fits, "shape {shape:?} does not fit {count} elements");
        Ok(shape.iter().map(|&size| if size == -1 { count / given } else { size }).collect())
    }

    /// Adjacent dimensions that step evenly form a run. A new dimension may divide a run, but not span two.
    fn regrouped_strides(&self, shape: &[i64]) -> Result<Option<Vec<i64>>> {
        let mut runs = vec![(1_i64, self.strides.last().copied().unwrap_or(1))];
        for (size, stride) in self.dims().rev() {
            let (length, step) = runs.last_mut().expect("there is a first run");
            if size == 1 || length.checked_mul(*step) == Some(stride) {
                *length *= size;
            } else {
                runs.push((size, stride));
            }
        }
        let mut strides = vec![0; shape.len()];
        let mut dims = shape.iter().zip(&mut strides).rev().peekable();
        for (length, step) in runs {
            let mut covered = 1;
            while let Some((size, stride)) = dims.next_if(|(size, _)| covered < length || **size == 1) {
                *stride = mul(covered, step)?;
                covered *= size;
            }
            if covered != length {
                return Ok(None);
            }
        }
        Ok(Some(strides))
    }

    /// The shape after `Tensor.flatten`, or `None` if it returns the tensor itself.
    pub(crate) fn flattened_shape(&self, start_dim: i64, end_dim: i64) -> Result<Option<Vec<i64>>> {
        let (start, end) = (wrap_dim(start_dim, self.rank())?, wrap_dim(end_dim, self.rank())?);
        require!(start <= end, "start_dim {start_dim} comes after end_dim {end_dim}");
        Ok(match self.rank() {
            0 => Some(vec![1]),
            _ if start == end => None,
            _ => Some([&self.shape[..start], &[product(&self.shape[start..=end])?], &self.shape[end + 1..]].concat()),
        })
    }

    /// The same bytes as elements of `new` bytes in place of `old`. The last dimension takes up the difference.
    pub fn reinterpret(&self, old: i64, new: i64) -> Result<Self> {
        if old == new {
            return Ok(self.clone());
        }
        require!(self.rank() > 0, "a 0-dimensional tensor cannot change its element size");
        let last = self.rank() - 1;
        let divides = |elements: i64| old > new || elements % (new / old) == 0;
        require!(divides(self.shape[last]), "{} elements of {old} B do not divide into {new} B", self.shape[last]);
        require!(self.strides[last] == 1 => Layout, "changing the element size needs a last dimension of stride 1");
        let mut layout = self.clone();
        for count in layout.strides[..last].iter_mut().chain([&mut layout.shape[last], &mut layout.offset]) {
            require!(divides(*count) => Layout, "{count} elements of {old} B do not divide into {new} B");
            *count = if old > new { mul(*count, old / new)? } else { *count / (new / old) };
        }
        Self::new(layout.shape, layout.strides, layout.offset)
    }
}
