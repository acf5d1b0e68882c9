//! New tensors.

use burn_tensor::{DType, Device, Distribution, Float, Int, Tensor, TensorData};
use serde_json::Value;

use super::{Made, compute};
use crate::{
    generics::{with_kind, with_rank},
    refusals::{Stop, burn, unsupported},
    request::{Number, Operation},
};

pub fn by_shape(operation: &Operation, shape: &[usize], device: &Device, dtype: DType) -> Made {
    let options = (device, dtype);
    with_rank!(D = shape.len() => match operation {
        Operation::Randn(_) if !dtype.is_float() => unsupported("burn's types allow no normal distribution of this kind"),
        Operation::Randn(_) => {
            burn(|| Tensor::<D, Float>::random(shape, Distribution::Normal(0.0, 1.0), options).into_dispatch())
        }
        // To burn's `reshape` a size of 0 means the size that was there.
        Operation::Arange(_) if !shape.contains(&0) => {
            let count = shape.iter().try_fold(1_i64, |count, &size| count.checked_mul(size.try_into().ok()?));
            let Some(count) = count else { return unsupported("burn's types allow no count past 64 bits") };
            let counted = burn(|| Tensor::<1, Int>::arange(0..count, device).reshape::<D, _>(burn_tensor::Shape::from(shape)))?;
            compute::cast(&counted.into_dispatch(), dtype)
        }
        _ => with_kind!(K = dtype => burn(|| match operation {
            Operation::Zeros(_) => Tensor::<D, K>::zeros(shape, options),
            Operation::Ones(_) => Tensor::<D, K>::ones(shape, options),
            _ => Tensor::<D, K>::empty(shape, options),
        }.into_dispatch())),
    })
}

pub fn of_values(nested: &Value, device: &Device, dtype: DType) -> Made {
    let levels = std::iter::successors(nested.as_array(), |items| items.first()?.as_array());
    let shape: Vec<_> = levels.map(Vec::len).collect();
    let numbers = flattened(nested, &shape)?;
    let int = |number: &Number| if let &Number::Int(int) = number { Some(int) } else { None };
    let float = |number: &Number| match *number {
        Number::Int(int) => int as f64,
        Number::Float(float) => float,
    };
    let data = match numbers.iter().map(int).collect::<Option<Vec<_>>>() {
        Some(ints) => TensorData::new(ints, &shape[..]),
        None => TensorData::new(numbers.iter().map(float).collect(), &shape[..]),
    };
    with_rank!(D = shape.len() => with_kind!(K = dtype => {
        burn(|| Tensor::<D, K>::from_data(data, (device, dtype)).into_dispatch())
    }))
}

fn flattened(nested: &Value, shape: &[usize]) -> Result<Vec<Number>, Stop> {
    match (nested.as_array(), shape) {
        (None, []) => Ok(vec![Number::of(nested)?]),
        (Some(items), [size, rest @ ..]) if items.len() == *size => {
            Ok(items.iter().map(|item| flattened(item, rest)).collect::<Result<Vec<_>, _>>()?.concat())
        }
        _ => unsupported("burn's types allow no lists of different lengths"),
    }
}
