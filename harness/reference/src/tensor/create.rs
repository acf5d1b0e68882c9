//! New tensors. Each method is the `torch` function of the same name.

use super::{Tensor, kernels::Kernel, values::Values};
use crate::{
    DType, Layout, Location, Machine, MemoryFormat, Result, Scalar,
    allocator::Stream,
    error::{mul, require},
};

impl Machine {
    pub fn empty(&self, shape: &[i64], format: MemoryFormat, dtype: DType, location: Location) -> Result<Tensor> {
        // PyTorch looks at the format only once it has allocated, so a refusal still leaves its mark on the peaks.
        let tensor = self.allocate(Layout::contiguous(shape)?, dtype, location)?;
        Ok(Tensor { layout: Layout::dense(shape, format)?, ..tensor })
    }

    pub fn empty_strided(&self, shape: &[i64], strides: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        self.allocate(Layout::strided(shape, strides)?, dtype, location)
    }

    /// A tensor whose storage reaches just as far as its layout.
    pub(crate) fn allocate(&self, layout: Layout, dtype: DType, location: Location) -> Result<Tensor> {
        self.require_dtype(dtype)?;
        Ok(Tensor::over(self.storage(mul(layout.extent()?, dtype.size())?, location)?, layout, dtype))
    }

    /// Uninitialised bytes on the device, allocated on `stream`.
    pub fn bytes(&self, count: i64, stream: Stream) -> Result<Tensor> {
        let layout = Layout::contiguous(&[count])?;
        Ok(Tensor::over(self.storage_on(count, Location::Cuda, stream)?, layout, DType::UInt8))
    }

    pub fn zeros(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.allocate(Layout::contiguous(shape)?, dtype, location)?;
        self.require_modelled(dtype)?;
        // Zeroing bytes needs no kernel, but an empty tensor takes the general path.
        if tensor.layout.nelement() == 0 {
            self.require(Kernel::Fill, dtype, location)?;
        }
        Ok(tensor.holding(Values::Uniform(Scalar::Int(0).cast(dtype))))
    }

    pub fn ones(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.allocate(Layout::contiguous(shape)?, dtype, location)?;
        tensor.fill(Scalar::Int(1))?;
        Ok(tensor)
    }

    pub fn randn(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.allocate(Layout::contiguous(shape)?, dtype, location)?;
        if tensor.layout.nelement() > 0 || tensor.is_meta() {
            self.require(Kernel::Randn, dtype, location)?;
        }
        Ok(tensor)
    }

    /// A contiguous tensor that holds 0, 1, 2, … cast to its dtype.
    pub fn arange(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let layout = Layout::contiguous(shape)?;
        self.require(Kernel::Cast, dtype, location)?;
        let release = self.release();
        let counting = Values::computed(0, move |nth| Scalar::Int(nth.into()).cast_in(release, dtype));
        Ok(self.allocate(layout, dtype, location)?.holding(counting))
    }

    /// `torch.tensor`, from values in row-major order. It is built on the host and then moved.
    pub fn tensor(&self, shape: &[i64], values: &[Scalar], dtype: DType, location: Location) -> Result<Tensor> {
        let layout = Layout::contiguous(shape)?;
        require!(layout.nelement() == values.len() as i64, "{} values do not fill shape {shape:?}", values.len());
        if location == Location::Meta {
            return self.allocate(layout, dtype, location);
        }
        let on_host = self.allocate(layout, dtype, if location.pins() { Location::Pinned } else { Location::Cpu })?;
        for &value in values {
            self.require(Kernel::Cast, dtype, Location::Cpu)?;
            value.dtype()?;
            let natural = matches!(value, Scalar::Bool(_) | Scalar::Int(0..));
            require!(dtype != DType::UInt64 || natural, "uint64 takes only integers from 0 up");
            if !dtype.is_floating() && !dtype.is_complex() {
                value.require_fit(dtype, self.release())?;
            }
        }
        let values = Values::listed(values.iter().map(|value| value.cast_in(self.release(), dtype)).collect());
        on_host.holding(values).to(None, Some(location.device()), None)
    }
}
