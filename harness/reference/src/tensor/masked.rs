//! Selecting and scattering by a mask: the only operations whose sizes depend on values.

use std::{cell::LazyCell, collections::HashMap};

use super::{Tensor, kernels::Kernel, values::Values};
use crate::{
    DType, Layout, Location, Result, Storage,
    error::{product, require},
    layout::broadcast_shapes,
};

impl Tensor {
    pub fn masked_select(&self, mask: &Self) -> Result<Self> {
        require!(!self.is_meta() && !mask.is_meta(), "a meta tensor has no values, so the result has no size");
        self.machine().require_modelled(self.dtype)?;
        self.require_mask(mask)?;
        let shape = broadcast_shapes(self.layout.shape(), mask.layout.shape())?;
        let (source, mask) = (self.elements().expand(&shape)?.in_order(), mask.elements().expand(&shape)?);
        let count = mask.count_true()?;
        if count > 0 {
            self.machine().require(Kernel::MaskedSelect, self.dtype, self.location())?;
        }
        let _coordinates = self.scratch_indices(&[count, shape.len().max(1) as i64])?;
        let result = self.machine().allocate(Layout::contiguous(&[count])?, self.dtype, self.location())?;

        let cost = source.cost() + mask.clone().in_order().cost();
        let selected = LazyCell::new(move || mask.true_elements());
        let at = move |nth| source.at(selected.as_ref().map_err(Clone::clone)?[nth as usize]);
        Ok(result.holding(Values::computed(cost, at)))
    }

    /// `Tensor.masked_scatter_`: the first elements of `source` go where the mask is true.
    pub fn masked_scatter(&self, mask: &Self, source: &Self) -> Result<()> {
        require!(source.dtype == self.dtype, "the source is {}, not {}", source.dtype, self.dtype);
        // Given any meta tensor, PyTorch checks the dtypes and writes nothing.
        if [self, mask, source].into_iter().any(Self::is_meta) {
            require!(mask.dtype == DType::Bool, "a mask must be bool, not {}", mask.dtype);
            return Ok(());
        }
        self.require_mask(mask)?;
        require!(source.location() == self.location(), "the source is on another device");
        self.require_writable()?;
        // What is read while it is being overwritten depends on the order of the kernel's loop.
        let races = [mask, source].iter().any(|input| input.storage().id() == self.storage().id());
        let mask = mask.elements().expand(self.layout.shape())?;
        self.machine().require(Kernel::MaskedScatter, self.dtype, self.location())?;
        let (needed, given) = (mask.count_true()?, source.layout.nelement());
        require!(needed <= given, "the mask selects {needed} elements, but the source has {given}");
        let _running_count = self.scratch_indices(self.layout.shape())?;
        self.note_write();

        if races && needed > 0 {
            self.store(Values::UNDEFINED);
            return Ok(());
        }
        let (before, source, layout) = (self.stored(), source.elements().in_order(), self.layout.clone());
        let cost = before.cost().max(source.cost()) + mask.clone().in_order().cost();
        let written = LazyCell::new(move || -> Result<HashMap<i64, i64>> {
            Ok(mask.true_elements()?.into_iter().map(|nth| layout.position(nth)).zip(0..).collect())
        });
        self.store(Values::computed(cost, move |at| match written.as_ref().map_err(Clone::clone)?.get(&at) {
            Some(&nth) => source.at(nth),
            None => before.at(at),
        }));
        Ok(())
    }

    fn require_mask(&self, mask: &Self) -> Result<()> {
        require!(mask.dtype == DType::Bool, "a mask must be bool, not {}", mask.dtype);
        require!(mask.location() == self.location(), "the mask is on another device");
        Ok(())
    }

    /// The int64 temporary that a masked operation needs on the device.
    fn scratch_indices(&self, shape: &[i64]) -> Result<Option<Storage>> {
        if self.location() == Location::Cpu {
            return Ok(None);
        }
        self.machine().approximate("a masked operation on the device also takes scratch space that depends on the GPU");
        let nbytes = product(&[product(shape)?, DType::Int64.size()])?;
        self.machine().storage(nbytes, Location::Cuda).map(Some)
    }
}
