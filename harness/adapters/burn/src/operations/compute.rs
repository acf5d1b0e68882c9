//! The operations that take several tensors, or give another dtype or device.

use burn_dispatch::DispatchTensor;
use burn_tensor::{Bool, DType, Device, ElementConversion, FloatDType, IntDType, Tensor, kind::Ordered};

use super::Made;
use crate::{
    generics::{with_kind, with_rank},
    primitive::type_of,
    refusals::{Stop, burn, unsupported},
    request::{
        Number,
        Operation::{self, Add, Ge, Gt, Le, Lt, Mul},
    },
};

const NO_BOOL_ARITHMETIC: &str = "burn's types allow no arithmetic on bools";

/// The rank and a dtype of tensors that have one type in burn, which neither adds dimensions nor promotes by itself.
fn common_type(tensors: &[&DispatchTensor]) -> Result<(usize, DType), Stop> {
    let all: Vec<_> = tensors.iter().map(|x| type_of(x)).collect();
    let kind = |dtype: DType| (dtype.is_float(), dtype.is_bool());
    match all.first() {
        None => unsupported("the adapter cannot give burn a list of no type"),
        Some(first) if all.iter().any(|x| x.0 != first.0) => unsupported("burn's types allow no mixing of ranks"),
        Some(first) if all.iter().any(|x| kind(x.1) != kind(first.1)) => {
            unsupported("burn's types allow no mixing of kinds")
        }
        Some(&first) => Ok(first),
    }
}

pub fn moved(x: &DispatchTensor, device: &Device) -> Made {
    let (rank, dtype) = type_of(x);
    with_rank!(D = rank => with_kind!(K = dtype => {
        burn(|| Tensor::<D, K>::from_dispatch(x.clone()).to_device(device).into_dispatch())
    }))
}

pub fn cast(x: &DispatchTensor, to: DType) -> Made {
    let (rank, dtype) = type_of(x);
    with_rank!(D = rank => match to {
        DType::Bool(_) => with_kind!(K = dtype => {
            burn(|| Tensor::<D, K>::from_dispatch(x.clone()).bool().into_dispatch())
        }, else Ok(x.clone())),
        _ => with_kind!(K = dtype => burn(|| {
            let x = Tensor::<D, K>::from_dispatch(x.clone());
            if to.is_float() { x.cast(FloatDType::from(to)).into_dispatch() } else { x.cast(IntDType::from(to)).into_dispatch() }
        })),
    })
}

pub fn cat(tensors: &[&DispatchTensor], dim: i64) -> Made {
    let (rank, dtype) = common_type(tensors)?;
    with_rank!(D = rank => with_kind!(K = dtype => {
        let tensors = tensors.iter().map(|&x| Tensor::<D, K>::from_dispatch(x.clone())).collect();
        burn(|| Tensor::cat(tensors, dim).into_dispatch())
    }))
}

pub fn stack(tensors: &[&DispatchTensor], dim: i64) -> Made {
    let (rank, dtype) = common_type(tensors)?;
    with_rank!(D = rank => with_rank!(E = rank + 1 => with_kind!(K = dtype => {
        let tensors = tensors.iter().map(|&x| Tensor::<D, K>::from_dispatch(x.clone())).collect();
        burn(|| Tensor::stack::<E>(tensors, dim).into_dispatch())
    })))
}

pub fn with_tensor(operation: &Operation, x: DispatchTensor, y: DispatchTensor) -> Made {
    let (rank, dtype) = common_type(&[&x, &y])?;
    with_rank!(D = rank => with_kind!(K = dtype => {
        let [x, y] = [x, y].map(Tensor::<D, K>::from_dispatch);
        burn(|| match operation {
            Add { .. } => x.add(y).into_dispatch(),
            Mul { .. } => x.mul(y).into_dispatch(),
            Gt { .. } => x.greater(y).into_dispatch(),
            Ge { .. } => x.greater_equal(y).into_dispatch(),
            Lt { .. } => x.lower(y).into_dispatch(),
            Le { .. } => x.lower_equal(y).into_dispatch(),
            _ => unreachable!("it takes no second operand"),
        })
    }, else unsupported(NO_BOOL_ARITHMETIC)))
}

pub fn with_number(operation: &Operation, x: DispatchTensor, number: Number) -> Made {
    let (rank, dtype) = type_of(&x);
    with_rank!(D = rank => with_kind!(K = dtype => {
        let x = Tensor::<D, K>::from_dispatch(x);
        burn(|| match number {
            Number::Int(number) => with_element(operation, x, number),
            Number::Float(number) => with_element(operation, x, number),
        })
    }, else unsupported(NO_BOOL_ARITHMETIC)))
}

fn with_element<const D: usize, K: Ordered>(
    operation: &Operation,
    x: Tensor<D, K>,
    number: impl ElementConversion,
) -> DispatchTensor {
    match operation {
        Add { .. } => x.add_scalar(number).into_dispatch(),
        Mul { .. } => x.mul_scalar(number).into_dispatch(),
        Gt { .. } => x.greater_scalar(number).into_dispatch(),
        Ge { .. } => x.greater_equal_scalar(number).into_dispatch(),
        Lt { .. } => x.lower_scalar(number).into_dispatch(),
        Le { .. } => x.lower_equal_scalar(number).into_dispatch(),
        _ => unreachable!("it takes no second operand"),
    }
}

pub fn not(x: &DispatchTensor) -> Made {
    let (rank, dtype) = type_of(x);
    if !dtype.is_bool() {
        return unsupported("burn's types allow no logic on numbers");
    }
    with_rank!(D = rank => burn(|| Tensor::<D, Bool>::from_dispatch(x.clone()).bool_not().into_dispatch()))
}

pub fn select(x: &DispatchTensor, mask: &DispatchTensor) -> Made {
    let ((rank, dtype), (mask_rank, mask_dtype)) = (type_of(x), type_of(mask));
    if mask_rank != rank || !mask_dtype.is_bool() {
        return unsupported("burn's types allow no mask but a bool of the same rank");
    }
    with_rank!(D = rank => with_kind!(K = dtype => {
        let (x, mask) = (Tensor::<D, K>::from_dispatch(x.clone()), Tensor::from_dispatch(mask.clone()));
        burn(|| x.mask_select(mask).into_dispatch())
    }))
}
