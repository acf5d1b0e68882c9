//! Memory formats: the orders in which a dense tensor's dimensions may be nested.

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::{Error, Result, error::mul};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MemoryFormat {
    #[serde(alias = "contiguous_format")]
    Contiguous,
    ChannelsLast,
    #[serde(rename = "channels_last_3d")]
    ChannelsLast3d,
    #[serde(alias = "preserve_format")]
    Preserve,
}

impl MemoryFormat {
    /// The dimensions, innermost first.
    fn order(self, rank: usize) -> Result<Vec<usize>> {
        let refuse = |reason: &str| Err(Error::Invalid(reason.into()));
        match (self, rank) {
            (Self::Contiguous, _) => Ok((0..rank).rev().collect()),
            (Self::ChannelsLast, 4) => Ok(vec![1, 3, 2, 0]),
            (Self::ChannelsLast3d, 5) => Ok(vec![1, 4, 3, 2, 0]),
            (Self::ChannelsLast, _) => refuse("channels_last needs 4 dimensions"),
            (Self::ChannelsLast3d, _) => refuse("channels_last_3d needs 5 dimensions"),
            (Self::Preserve, _) => refuse("the memory format preserve has no meaning here"),
        }
    }
}

impl Layout {
    pub fn contiguous(shape: &[i64]) -> Result<Self> {
        Self::dense(shape, MemoryFormat::Contiguous)
    }

    /// The layout of a new tensor.
    pub fn dense(shape: &[i64], format: MemoryFormat) -> Result<Self> {
        // Row-major strides treat an empty dimension as size 1; the other formats let it zero the outer strides.
        let least_size = i64::from(format == MemoryFormat::Contiguous);
        Self::nested(shape, &format.order(shape.len())?, least_size)
    }

    /// The layout of `torch.empty_strided`. A negative stride that is never stepped along gives way to a row-major one.
    pub fn strided(shape: &[i64], strides: &[i64]) -> Result<Self> {
        let mut strides = strides.to_vec();
        let mut row_major = Ok(1);
        for (&size, stride) in shape.iter().zip(&mut strides).rev() {
            if *stride < 0 && (size == 1 || shape.contains(&0)) {
                *stride = row_major?;
            }
            row_major = mul(size.max(1), *stride);
        }
        Self::new(shape.to_vec(), strides, 0)
    }

    /// Packs the dimensions in `order`, innermost first.
    pub(super) fn nested(shape: &[i64], order: &[usize], least_size: i64) -> Result<Self> {
        let mut strides = vec![1; shape.len()];
        for pair in order.windows(2) {
            strides[pair[1]] = mul(strides[pair[0]], shape[pair[0]].max(least_size))?;
        }
        Self::new(shape.to_vec(), strides, 0)
    }

    pub fn is_contiguous(&self) -> bool {
        self.nelement() == 0 || is_packed(self.dims().rev())
    }

    /// `Tensor.is_contiguous(memory_format=format)`.
    pub fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        match format {
            MemoryFormat::Contiguous | MemoryFormat::Preserve => self.is_contiguous(),
            _ => self.dims_in(format).is_some_and(|dims| is_packed(dims.into_iter())),
        }
    }

    /// Whether the elements fill a stretch of storage, in any order, with no gap and no overlap.
    pub fn is_dense(&self) -> bool {
        let mut dims: Vec<_> = self.dims().collect();
        dims.sort_by_key(|&(_, stride)| stride);
        self.nelement() == 0 || is_packed(dims.into_iter())
    }

    /// The format that the strides resemble, even with gaps. Where they could be either, it is the contiguous one.
    pub fn suggested_format(&self) -> MemoryFormat {
        let format = if self.rank() == 4 { MemoryFormat::ChannelsLast } else { MemoryFormat::ChannelsLast3d };
        let resembles = |dims: Vec<(i64, i64)>| {
            let channel_stride = dims[0].1;
            let mut reach = 0;
            channel_stride != 0
                && dims.iter().enumerate().all(|(depth, &(size, stride))| {
                    let ambiguous = depth == dims.len() - 1 && reach == channel_stride;
                    let nests = size != 0 && stride >= reach && !ambiguous;
                    reach = stride.saturating_mul(size);
                    nests
                })
        };
        if self.dims_in(format).is_some_and(resembles) { format } else { MemoryFormat::Contiguous }
    }

    fn dims_in(&self, format: MemoryFormat) -> Option<Vec<(i64, i64)>> {
        let order = format.order(self.rank()).ok()?;
        Some(order.into_iter().map(|dim| (self.shape[dim], self.strides[dim])).collect())
    }
}

/// Whether each dimension, innermost first, steps over exactly the ones inside it. Size 1 never steps.
fn is_packed(dims: impl Iterator<Item = (i64, i64)>) -> bool {
    dims.filter(|&(size, _)| size != 1)
        .try_fold(1, |expected: i64, (size, stride)| (stride == expected).then(|| expected.saturating_mul(size)))
        .is_some()
}
