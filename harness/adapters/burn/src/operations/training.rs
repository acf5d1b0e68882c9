//! The operations that compute and train. Each takes its input by value, so burn may write over one that is given up.

use burn_dispatch::DispatchTensor;
use burn_tensor::{Device, Distribution, Int, Tensor, activation, module, ops::AttentionModuleOptions};

use super::Made;
use crate::{
    Machine,
    dims::Dims,
    generics::with_rank,
    primitive::{Primitive, type_of},
    refusals::{Stop, burn, unsupported},
    request::{
        Operation::{self, *},
        Reduction,
    },
};

pub fn compute(operation: &Operation, x: DispatchTensor, others: &[DispatchTensor]) -> Made {
    let rank = type_of(&x).0;
    match (operation, others) {
        (Embedding { .. }, [table]) => embedding(x, typed(table.clone())?),
        (CrossEntropy { .. }, [target]) => {
            let (x, target) = (typed::<2>(x)?, indices::<1>(target.clone())?);
            // As burn-nn's `CrossEntropyLoss` does.
            burn(|| activation::log_softmax(x, 1).gather(1, target.unsqueeze_dim(1)).mean().neg().into_dispatch())
        }
        (ScaledDotProductAttention { is_causal, .. }, [key, value]) => {
            let options = AttentionModuleOptions { is_causal: is_causal.unwrap_or(false), ..Default::default() };
            let (x, key, value) = (typed(x)?, typed(key.clone())?, typed(value.clone())?);
            burn(|| module::attention(x, key, value, None, None, options).into_dispatch())
        }
        (Sum(Reduction { dim: Some(dims), keepdim }) | Mean(Reduction { dim: Some(dims), keepdim }), _) => {
            let kept = with_rank!(D = rank => reduce::<D>(operation, typed(x)?, dims.all()))?;
            if *keepdim == Some(true) { Ok(kept) } else { squeezed(kept, dims) }
        }
        _ => with_rank!(D = rank => keep_rank::<D>(operation, typed(x)?, others)),
    }
}

impl Machine {
    /// As burn's `GradientsAccumulator` does, for each leaf that has a name.
    pub(super) fn backward(&mut self, loss: &str) -> Result<(), Stop> {
        let loss = self.names[loss].clone();
        let mut found = with_rank!(D = type_of(&loss).0 => typed::<D>(loss).and_then(|loss| burn(|| loss.backward())))?;
        for (name, x) in self.names.iter().filter(|(_, x)| type_of(x).1.is_float()) {
            let earlier = self.gradients.remove(name);
            let total = with_rank!(D = type_of(x).0 => burn(|| {
                let new = Tensor::<D>::from_dispatch(x.clone()).grad_remove(&mut found);
                earlier.map(Tensor::from_dispatch).into_iter().chain(new).reduce(Tensor::add).map(Tensor::into_dispatch)
            }))?;
            self.gradients.extend(total.map(|total| (name.clone(), total)));
        }
        Ok(())
    }
}

pub fn require_grad(x: DispatchTensor, is_required: bool) -> Made {
    with_rank!(D = type_of(&x).0 => typed::<D>(x).and_then(|x| burn(|| x.autodiff().set_require_grad(is_required).into_dispatch())))
}

/// burn does that only in a backward pass, and one case's graphs are not the next one's.
pub fn drop_orphaned_graphs() {
    Tensor::<1>::zeros([1], &Device::flex()).autodiff().require_grad().sum().backward();
}

pub fn is_tracked(x: &DispatchTensor) -> bool {
    with_rank!(D = type_of(x).0 => typed::<D>(x.clone()).map(|x| x.is_tracked())).unwrap_or(false)
}

fn keep_rank<const D: usize>(operation: &Operation, x: Tensor<D>, others: &[DispatchTensor]) -> Made {
    let other = |nth: usize| others.get(nth).cloned();
    match operation {
        Matmul { .. } => {
            // burn broadcasts sizes of 1, and its users add the dimensions.
            let y = others[0].clone();
            let y = with_rank!(E = type_of(&y).0 => match E {
                2.. if E <= D => typed::<E>(y).and_then(|y| burn(|| y.unsqueeze::<D>())),
                _ => unsupported("burn's types allow no such ranks in a product"),
            })?;
            burn(|| x.matmul(y).into_dispatch())
        }
        Sum(Reduction { keepdim: None | Some(false), .. }) => burn(|| x.sum().into_dispatch()),
        Mean(Reduction { keepdim: None | Some(false), .. }) => burn(|| x.mean().into_dispatch()),
        Sum(_) | Mean(_) => reduce(operation, x, &Vec::from_iter(0..D as i64)),
        Softmax { dim } => burn(|| activation::softmax(x, *dim).into_dispatch()),
        Relu {} => burn(|| activation::relu(x).into_dispatch()),
        Gelu {} => burn(|| activation::gelu(x).into_dispatch()),
        Exp {} => burn(|| x.exp().into_dispatch()),
        Dropout { training: Some(false), .. } => Ok(x.into_dispatch()),
        // As burn-nn's `Dropout` does.
        Dropout { p, .. } => burn(|| {
            let kept = 1.0 - p.unwrap_or(0.5);
            let mask = x.random_like(Distribution::Bernoulli(kept));
            (x * mask / kept).into_dispatch()
        }),
        LayerNorm { normalized_shape, weight: Some(_), .. } if normalized_shape[..] == x.dims()[D - 1..] => {
            let (weight, bias) = (typed(others[0].clone())?, other(1).map(typed).transpose()?);
            burn(|| module::layer_norm(x, weight, bias, 1e-5).into_dispatch())
        }
        _ => unsupported("burn has no `layer_norm` but with a weight, over one dimension"),
    }
}

fn reduce<const D: usize>(operation: &Operation, x: Tensor<D>, dims: &[i64]) -> Made {
    burn(|| if matches!(operation, Sum(_)) { x.sum_dims(dims) } else { x.mean_dims(dims) }.into_dispatch())
}

/// burn has no tensor of 0 dimensions, and gives one of a single element for it.
fn squeezed(x: DispatchTensor, dims: &Dims) -> Made {
    let (shape, dims) = (Primitive::of(&x).shape().to_vec(), dims.all());
    let is_kept = |at: &usize| dims.iter().all(|dim| dim.rem_euclid(shape.len() as i64) != *at as i64);
    let mut sizes = Vec::from_iter((0..shape.len()).filter(is_kept).map(|at| shape[at] as i64));
    sizes.resize(sizes.len().max(1), 1);
    super::views::view(&Reshape { shape: sizes }, &x)
}

fn embedding(x: DispatchTensor, table: Tensor<2>) -> Made {
    match type_of(&x).0 {
        1 => indices::<1>(x).and_then(|x| burn(|| table.select(0, x).into_dispatch())),
        _ => indices::<2>(x).and_then(|x| burn(|| module::embedding(table, x).into_dispatch())),
    }
}

fn typed<const D: usize>(x: DispatchTensor) -> Result<Tensor<D>, Stop> {
    let (rank, dtype) = type_of(&x);
    if rank == D && dtype.is_float() { Ok(Tensor::from_dispatch(x)) } else { unsupported(MISTYPED) }
}

fn indices<const D: usize>(x: DispatchTensor) -> Result<Tensor<D, Int>, Stop> {
    let (rank, dtype) = type_of(&x);
    if rank == D && dtype.is_int() { Ok(Tensor::from_dispatch(x)) } else { unsupported(MISTYPED) }
}

const MISTYPED: &str = "burn's types allow no such rank or kind here";
