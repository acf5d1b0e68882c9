//! The operations on one tensor that keep its dtype.

use burn_dispatch::DispatchTensor;
use burn_tensor::{Slice, Tensor, kind::Basic};

use super::Made;
use crate::{
    generics::{with_kind, with_rank},
    primitive::{Primitive, type_of},
    refusals::{Stop, burn, unsupported},
    request::Operation::{self, *},
};

pub fn view(operation: &Operation, x: &DispatchTensor) -> Made {
    let (rank, dtype) = type_of(x);
    let wrapped = |dim: i64| if dim < 0 { dim + rank as i64 } else { dim };
    let new_rank = match operation {
        Reshape { shape } | Expand { shape } => shape.len(),
        // Where the dimensions are out of order or range, any rank will do for burn to refuse them.
        Flatten { start_dim, end_dim } => {
            let joined = wrapped(end_dim.unwrap_or(-1)).saturating_sub(wrapped(start_dim.unwrap_or(0)));
            rank - joined.clamp(0, rank as i64 - 1) as usize
        }
        Squeeze { dim: None } => Primitive::of(x).shape().iter().filter(|&&size| size != 1).count(),
        Squeeze { dim: Some(_) } => rank - 1,
        Unsqueeze { .. } | Unfold { .. } => rank + 1,
        // Only floats have gradients to be detached from.
        Detach {} if dtype.is_float() => {
            return with_rank!(D = rank => burn(|| Tensor::<D>::from_dispatch(x.clone()).detach().into_dispatch()));
        }
        _ => return with_rank!(D = rank => with_kind!(K = dtype => keep_rank::<D, K>(operation, x))),
    };
    with_rank!(D = rank => with_rank!(E = new_rank => with_kind!(K = dtype => change_rank::<D, E, K>(operation, x))))
}

fn keep_rank<const D: usize, K: Basic>(operation: &Operation, x: &DispatchTensor) -> Made {
    let x = Tensor::<D, K>::from_dispatch(x.clone());
    let made = match operation {
        Transpose { dim0, dim1 } => burn(|| x.swap_dims(*dim0, *dim1)),
        Permute { dims } => array(dims).and_then(|dims| burn(|| x.permute(dims))),
        Narrow { dim, start, length } => burn(|| x.narrow(*dim, *start, *length)),
        Repeat { repeats } => array::<D, _>(repeats).and_then(|repeats| burn(|| x.repeat(&repeats))),
        Clone {} | Detach {} => Ok(x.clone()),
        _ => unreachable!("the other operations have their own functions"),
    };
    made.map(Tensor::into_dispatch)
}

fn change_rank<const D: usize, const E: usize, K: Basic>(operation: &Operation, x: &DispatchTensor) -> Made {
    let x = Tensor::<D, K>::from_dispatch(x.clone());
    let made: Result<Tensor<E, K>, _> = match operation {
        Reshape { shape } => array::<E, _>(shape).and_then(|shape| burn(|| x.reshape(shape))),
        Expand { shape } => array::<E, _>(shape).and_then(|shape| burn(|| x.expand(shape))),
        Flatten { start_dim, end_dim } => burn(|| x.flatten(start_dim.unwrap_or(0), end_dim.unwrap_or(-1))),
        Squeeze { dim: None } => burn(|| x.squeeze()),
        Squeeze { dim: Some(dim) } => burn(|| x.squeeze_dim(*dim)),
        Unsqueeze { dim } => burn(|| x.unsqueeze_dim(*dim)),
        Unfold { dimension, size, step } => burn(|| x.unfold(*dimension, *size, *step)),
        _ => unreachable!("the other operations keep the rank"),
    };
    made.map(Tensor::into_dispatch)
}

fn array<const D: usize, T: Copy>(items: &[T]) -> Result<[T; D], Stop> {
    items.try_into().or_else(|_| unsupported("burn's types allow no mixing of ranks"))
}

/// burn's `slice` keeps every dimension, so those of integers are then squeezed, and those of `None` added.
pub fn index(x: &DispatchTensor, index: &str) -> Made {
    let (rank, dtype) = type_of(x);
    let mut items: Vec<_> = index.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    if let Some(at) = items.iter().position(|&item| item == "...") {
        let addressed = items.iter().filter(|item| !["...", "None"].contains(item)).count();
        items.splice(at..=at, vec![":"; rank.saturating_sub(addressed)]);
    }
    let slices = items.iter().filter(|&&item| item != "None").map(|item| slice(item)).collect::<Result<Vec<_>, _>>()?;
    let mut x = with_rank!(D = rank => with_kind!(K = dtype => {
        burn(|| Tensor::<D, K>::from_dispatch(x.clone()).slice(&slices).into_dispatch())
    }))?;
    let dims = || (0..items.len() as i64).zip(&items);
    for (dim, _) in dims().filter(|&(_, &item)| item == "None") {
        x = view(&Unsqueeze { dim }, &x)?;
    }
    for (dim, _) in (0..items.len()).zip(&items).rev().filter(|&(_, &item)| item != "None" && !item.contains(':')) {
        x = view(&Squeeze { dim: Some(dim as i64) }, &x)?;
    }
    Ok(x)
}

fn slice(item: &str) -> Result<Slice, Stop> {
    let number = |part: &str| Some(part.trim()).filter(|part| !part.is_empty()).map(str::parse::<isize>).transpose();
    let Ok(parts) = item.split(':').map(number).collect::<Result<Vec<_>, _>>() else {
        return unsupported(format!("the adapter cannot give burn the index `{item}`"));
    };
    let part = |at: usize| parts.get(at).copied().flatten();
    match parts[..] {
        [Some(at)] => Ok(Slice::from(at)),
        _ => burn(|| Slice::new(part(0).unwrap_or(0), part(1), part(2).unwrap_or(1))),
    }
}
