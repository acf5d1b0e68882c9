//! Operations that copy one tensor, always or when they must.

use super::{Tensor, kernels::Kernel};
use crate::{
    DType, Layout, Location, MemoryFormat, Result,
    allocator::{Device, Stream},
    error::{mul, require},
};

impl Tensor {
    /// `Tensor.clone`.
    pub fn copy(&self, format: MemoryFormat) -> Result<Self> {
        if self.is_meta() && format == MemoryFormat::Preserve && !self.layout.is_dense() {
            let layout = Layout::elementwise_on_meta(std::slice::from_ref(&self.layout))?;
            return self.machine().allocate(layout, self.dtype, Location::Meta);
        }
        self.convert(self.dtype, self.location(), format)
    }

    pub fn contiguous(&self, format: MemoryFormat) -> Result<Self> {
        if self.layout.is_contiguous_in(format) {
            return Ok(self.clone());
        }
        require!(format != MemoryFormat::Preserve, "contiguous cannot preserve a format");
        self.copy(format)
    }

    /// Returns the tensor itself if it has the dtype and location, and its strides resemble the format.
    pub fn to(&self, dtype: Option<DType>, location: Option<Location>, format: Option<MemoryFormat>) -> Result<Self> {
        let (dtype, location) = (dtype.unwrap_or(self.dtype), location.unwrap_or(self.location()));
        let format = format.unwrap_or(MemoryFormat::Preserve);
        let has_format = format == MemoryFormat::Preserve || format == self.layout.suggested_format();
        if has_format && dtype == self.dtype && location == self.location() {
            return Ok(self.clone());
        }
        self.convert(dtype, location, format)
    }

    /// Returns the tensor itself if its storage is pinned. A copy keeps the strides, gaps and all.
    pub fn pin_memory(&self) -> Result<Self> {
        require!(self.location() == Location::Cpu, "only host memory can be pinned");
        if self.storage().is_pinned() {
            return Ok(self.clone());
        }
        let (shape, strides, offset) = (self.layout.shape(), self.layout.strides(), self.layout.offset());
        let copy = self.machine().empty_strided(shape, strides, self.dtype, Location::Pinned)?;
        self.require_writable()?;
        self.require_copy(&copy.layout, Location::Cpu)?;
        copy.store(self.stored().rearranged(move |at| at + offset));
        copy.with_undefined_gaps()
    }

    /// PyTorch looks no further for overlap than a stride of 0.
    pub(crate) fn require_writable(&self) -> Result<()> {
        let overlaps = !self.layout.is_dense() && self.layout.dims().any(|(size, stride)| size > 1 && stride == 0);
        require!(!overlaps, "an expanded tensor cannot be written to");
        Ok(())
    }

    /// Refuses a copy into this layout if it needs a kernel that the dtype lacks.
    pub(super) fn require_copy(&self, into: &Layout, location: Location) -> Result<()> {
        self.machine().require_modelled(self.dtype)?;
        // Within the host, PyTorch sees a run only if it is row-major or the strides match even where the size is 1.
        let is_within_host = self.location() == Location::Cpu && location == Location::Cpu;
        let is_seen = !is_within_host || self.layout.is_contiguous() || self.layout.strides() == into.strides();
        if is_seen && self.layout.is_one_run_with(into) {
            return Ok(());
        }
        self.machine().require(Kernel::Copy, self.dtype, self.location())
    }

    pub(super) fn convert(&self, dtype: DType, location: Location, format: MemoryFormat) -> Result<Self> {
        let copy = match format {
            MemoryFormat::Preserve => self.machine().allocate(self.layout.like(format)?, dtype, location)?,
            _ => self.machine().empty(self.layout.shape(), format, dtype, location)?,
        };
        if dtype != self.dtype {
            self.machine().require(Kernel::Cast, self.dtype, location)?;
            self.machine().require(Kernel::Cast, dtype, location)?;
        }
        if copy.is_meta() {
            return Ok(copy);
        }
        require!(!self.is_meta(), "a meta tensor has no values to copy");
        if location != self.location() && self.layout.nelement() > 0 {
            self.transfer_to(&copy)?;
        }
        self.require_copy(&copy.layout, location)?;
        Ok(copy.holding(self.elements().cast(self.release(), self.dtype, dtype)))
    }

    /// Only a run of bytes crosses between host and device. Unless both ends are laid out alike, it is a row-major run,
    /// which the device's end may need a temporary for. Conversion happens on the host.
    fn transfer_to(&self, copy: &Self) -> Result<()> {
        let mut dims = self.layout.dims().zip(copy.layout.strides());
        let alike = self.dtype == copy.dtype && dims.all(|((size, from), &to)| size == 1 || from == to);
        let on_device = if self.location() == Location::Cuda { self } else { copy };
        let staged = !alike && !on_device.layout.is_contiguous();
        let _staging = self.machine().storage(if staged { on_device.nbytes()? } else { 0 }, Location::Cuda)?;
        self.machine().allocator().device_mut().synchronize(Stream::DEFAULT);
        Ok(())
    }

    pub fn repeat(&self, repeats: &[i64]) -> Result<Self> {
        let rank = self.layout.rank();
        require!(repeats.len() >= rank, "{repeats:?} has fewer entries than the tensor's {rank} dimensions");

        let tile = [&vec![1; repeats.len() - rank], self.layout.shape()].concat();
        let shape = tile.iter().zip(repeats).map(|(&size, &count)| mul(size, count)).collect::<Result<Vec<_>>>()?;
        let result = self.machine().allocate(Layout::contiguous(&shape)?, self.dtype, self.location())?;
        let is_one_run = result.layout.nelement() == self.layout.nelement() && self.layout.is_contiguous();
        self.machine().require_modelled(self.dtype)?;
        if !is_one_run && result.layout.nelement() > 0 {
            self.machine().require(Kernel::Copy, self.dtype, self.location())?;
        }
        let source = move |mut nth: i64| {
            let (mut source, mut step) = (0, 1);
            for (size, tile_size) in shape.iter().zip(&tile).rev() {
                source += nth % tile_size * step;
                nth /= size;
                step *= tile_size;
            }
            source
        };
        Ok(result.holding(self.elements().in_order().rearranged(source)))
    }
}
