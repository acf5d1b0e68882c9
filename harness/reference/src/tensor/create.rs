//! New tensors. Each method is the `torch` function of the same name.

use super::{Tensor, kernels::Kernel, values::Values};
use crate::{
    DType, Layout, Location, Machine, Result, Scalar,
    allocator::Stream,
    error::{mul, require},
};

impl Machine {
    /// `torch.empty` and `torch.empty_strided`: the storage reaches just as far as the layout.
    pub fn empty(&self, layout: Layout, dtype: DType, location: Location) -> Result<Tensor> {
        Ok(Tensor::over(self.storage(mul(layout.extent()?, dtype.size())?, location)?, layout, dtype))
    }

    /// Uninitialised bytes on the device, allocated on `stream`.
    pub fn bytes(&self, count: i64, stream: Stream) -> Result<Tensor> {
        let layout = Layout::contiguous(&[count])?;
        Ok(Tensor::over(self.storage_on(count, Location::Cuda, stream)?, layout, DType::UInt8))
    }

    pub fn zeros(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.empty(Layout::contiguous(shape)?, dtype, location)?;
        // Zeroing bytes needs no kernel, but an empty tensor takes the general path.
        if tensor.layout.nelement() == 0 {
            Kernel::Fill.require(dtype, location)?;
        }
        Ok(tensor.holding(Values::Uniform(Scalar::Int(0).cast(dtype))))
    }

    pub fn ones(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.empty(Layout::contiguous(shape)?, dtype, location)?;
        tensor.fill(Scalar::Int(1))?;
        Ok(tensor)
    }

    pub fn randn(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let tensor = self.empty(Layout::contiguous(shape)?, dtype, location)?;
        if tensor.layout.nelement() > 0 {
            Kernel::Randn.require(dtype, location)?;
        }
        Ok(tensor)
    }

    /// A contiguous tensor that holds 0, 1, 2, … cast to its dtype.
    pub fn arange(&self, shape: &[i64], dtype: DType, location: Location) -> Result<Tensor> {
        let layout = Layout::contiguous(shape)?;
        if layout.nelement() > 0 {
            Kernel::Cast.require(dtype, location)?;
        }
        let counting = Values::computed(0, move |nth| Scalar::Int(nth.into()).cast(dtype));
        Ok(self.empty(layout, dtype, location)?.holding(counting))
    }

    /// `torch.tensor`, from values in row-major order. It is built on the host and then moved.
    pub fn tensor(&self, shape: &[i64], values: &[Scalar], dtype: DType, location: Location) -> Result<Tensor> {
        let layout = Layout::contiguous(shape)?;
        require!(layout.nelement() == values.len() as i64, "{} values do not fill shape {shape:?}", values.len());
        for &value in values {
            Kernel::Cast.require(dtype, Location::Cpu)?;
            require!(dtype != DType::UInt64 || !matches!(value, Scalar::Float(_)), "uint64 takes integers only");
            if !dtype.is_floating() && !dtype.is_complex() {
                value.require_fit(dtype)?;
            }
        }
        let values = Values::listed(values.iter().map(|value| value.cast(dtype)).collect());
        self.empty(layout, dtype, Location::Cpu)?.holding(values).to(None, Some(location), None)
    }
}
