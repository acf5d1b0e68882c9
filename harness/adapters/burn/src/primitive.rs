//! A backend's own tensor, which tells what burn's `Tensor` keeps to itself.

use std::sync::Arc;

use burn_cubecl::tensor::CubeTensor;
use burn_dispatch::{BackendTensor, DispatchTensor, DispatchTensorKind, backends::flex::FlexTensor};
use burn_tensor::DType;

pub enum Primitive<'a> {
    Host(&'a FlexTensor),
    Device(&'a CubeTensor),
}

impl<'a> Primitive<'a> {
    pub fn of(tensor: &'a DispatchTensor) -> Self {
        Self::within(&tensor.kind)
    }

    fn within(kind: &'a DispatchTensorKind) -> Self {
        use BackendTensor::{Autodiff, Bool, Float, Int};
        match kind {
            DispatchTensorKind::Autodiff(inner) => Self::within(inner),
            DispatchTensorKind::Flex(Autodiff(x)) => Self::Host(x.primitive()),
            DispatchTensorKind::Cube(Autodiff(x)) => Self::Device(x.primitive()),
            DispatchTensorKind::Flex(Float(x) | Int(x) | Bool(x)) => Self::Host(x),
            DispatchTensorKind::Cube(Float(x) | Int(x) | Bool(x)) => Self::Device(x),
            _ => unreachable!("no step quantizes"),
        }
    }

    pub fn shape(&self) -> &'a [usize] {
        match self {
            Self::Host(x) => x.layout().shape(),
            Self::Device(x) => x.meta.shape(),
        }
    }

    pub fn dtype(&self) -> DType {
        match self {
            Self::Host(x) => x.dtype(),
            Self::Device(x) => x.dtype,
        }
    }

    /// The device's numbers count up from 0, so none is also an address on the host.
    pub fn storage(&self) -> usize {
        match self {
            Self::Host(x) => Arc::as_ptr(&x.data_arc()).addr(),
            Self::Device(x) => x.handle.memory.clone().binding().id().value,
        }
    }
}

/// The rank and the dtype, from which a tensor's type follows.
pub fn type_of(tensor: &DispatchTensor) -> (usize, DType) {
    let x = Primitive::of(tensor);
    (x.shape().len(), x.dtype())
}
