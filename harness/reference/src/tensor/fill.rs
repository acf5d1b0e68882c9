//! `Tensor.fill_`, whose write shows in every view of the storage.

use super::{Tensor, kernels::Kernel, values::Values};
use crate::{DType, Error, Layout, Location, Release, Result, Scalar};

/// The most candidates tried in deciding whether a layout that overlaps itself covers a position.
const MAX_SEARCH: u32 = 1 << 16;

impl Tensor {
    pub fn fill(&self, value: Scalar) -> Result<()> {
        let single_on_host = self.location() == Location::Cpu && self.layout.nelement() == 1;
        // One host element is stored directly, with no kernel.
        let kernel = if single_on_host { Kernel::Cast } else { Kernel::Fill };
        self.machine().require(kernel, self.dtype, self.location())?;
        value.dtype()?;
        let is_older_host = self.location() == Location::Cpu && self.release() < Release::V2_16;
        match self.dtype {
            _ if self.is_meta() => self.require_on_meta(value)?,
            dtype if single_on_host && dtype.is_floating() && dtype.size() <= 2 => {}
            DType::Complex32 if is_older_host && !single_on_host => {
                value.require_fit(DType::Complex64, self.release())?
            }
            dtype => value.require_fit(dtype, self.release())?,
        }
        self.write(value.cast_in(self.release(), self.dtype))
    }

    /// Writes the results of some arithmetic, which are undefined.
    pub(crate) fn overwrite(&self) -> Result<()> {
        self.write(Err(Error::UndefinedValues))
    }

    pub(crate) fn forget_values(&self) {
        self.store(Values::UNDEFINED);
    }

    fn write(&self, value: Result<Scalar>) -> Result<()> {
        self.note_write();
        if self.layout.nelement() == 0 {
            return Ok(());
        }
        if self.fills_storage()? {
            self.store(Values::Uniform(value));
            return Ok(());
        }
        let (before, region) = (self.stored(), Region::of(&self.layout));
        let cost = before.cost();
        self.store(Values::computed(cost, move |at| if region.covers(at)? { value.clone() } else { before.at(at) }));
        Ok(())
    }

    /// Makes the rest of a new storage undefined, since only this tensor's elements were written.
    pub(super) fn with_undefined_gaps(self) -> Result<Self> {
        if !self.fills_storage()? {
            let (values, region) = (self.stored(), Region::of(&self.layout));
            let cost = values.cost();
            self.store(Values::computed(cost, move |at| {
                if region.covers(at)? { values.at(at) } else { Err(Error::UndefinedValues) }
            }));
        }
        Ok(self)
    }

    fn fills_storage(&self) -> Result<bool> {
        Ok(self.layout.is_dense() && self.nbytes()? == self.storage().nbytes())
    }
}

/// The storage positions of a layout's elements, without listing them.
struct Region {
    offset: i64,
    /// The dimensions that move, widest stride first.
    dims: Vec<Dim>,
}

struct Dim {
    size: i64,
    stride: i64,
    /// How far the narrower dimensions reach together.
    inner_reach: i64,
}

impl Region {
    fn of(layout: &Layout) -> Self {
        let mut moving: Vec<_> = layout.dims().filter(|&(size, stride)| size > 1 && stride > 0).collect();
        moving.sort_by_key(|&(_, stride)| stride);
        let mut reach = 0;
        let mut dims = Vec::new();
        for (size, stride) in moving {
            dims.insert(0, Dim { size, stride, inner_reach: reach });
            reach += (size - 1) * stride;
        }
        Self { offset: layout.offset(), dims }
    }

    fn covers(&self, position: i64) -> Result<bool> {
        let mut budget = MAX_SEARCH;
        Ok(position >= self.offset && reaches(&self.dims, position - self.offset, &mut budget)?)
    }
}

/// Unless the layout overlaps itself, each dimension has at most one candidate index.
fn reaches(dims: &[Dim], distance: i64, budget: &mut u32) -> Result<bool> {
    let Some((dim, inner)) = dims.split_first() else { return Ok(distance == 0) };
    for index in (0..=(distance / dim.stride).min(dim.size - 1)).rev() {
        let rest = distance - index * dim.stride;
        if rest > dim.inner_reach {
            break;
        }
        let too_tangled = || Error::PastLimit("the values were filled through a view that overlaps too much".into());
        *budget = budget.checked_sub(1).ok_or_else(too_tangled)?;
        if reaches(inner, rest, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}
