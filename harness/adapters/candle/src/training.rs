//! The operations that compute and train.

use std::collections::HashMap;

use candle_core::{D, DType, Device::Cpu, Module, Tensor, Var, backprop::GradStore};
use candle_nn::{AdamW, Dropout, Embedding, LayerNorm, Optimizer, SGD, loss, ops};

use crate::{
    Names,
    steps::{Arguments, Failure, Result, axis, lacks},
};

#[rustfmt::skip]
pub const OPERATIONS: &[&str] = &[
    "matmul", "sum", "mean", "softmax", "relu", "gelu", "exp", "dropout", "layer_norm", "embedding", "cross_entropy",
    "scaled_dot_product_attention", "copy_", "backward", "grad", "zero_grad", "sgd", "adamw", "step",
];

type Step = Box<dyn FnMut(&GradStore) -> candle_core::Result<()>>;

/// candle hands its gradients to the user, who keeps them until the step is taken.
#[derive(Default)]
pub struct Training {
    gradients: Option<GradStore>,
    pub optimizers: HashMap<String, (Vec<Var>, Step)>,
}

impl Training {
    pub fn carry_out(&mut self, names: &Names, operation: &str, a: &Arguments) -> Result<Option<Tensor>> {
        let x = || &names[&a.of[0]];
        match (operation, &mut self.gradients) {
            ("backward", _) if a.gradient.is_some() => return Err(lacks("`backward` from a given gradient")),
            ("backward", Some(gradients)) => gradients.extend(x().backward()?)?,
            ("backward", none) => *none = Some(x().backward()?),
            ("grad", gradients) => {
                let gradient = gradients.as_ref().and_then(|gradients| gradients.get(x()).cloned());
                return gradient.map(Some).ok_or_else(|| Failure::Refused("it has no gradient".into()));
            }
            ("zero_grad", Some(gradients)) => match self.optimizers.get(&a.of[0]) {
                Some((trained, _)) => trained.iter().for_each(|variable| drop(gradients.remove(variable))),
                None => drop(gradients.remove(x())),
            },
            ("step", Some(gradients)) => self.optimizers.get_mut(&a.of[0]).expect("it is bound").1(gradients)?,
            ("zero_grad" | "step", None) => {}
            ("sgd" | "adamw", _) => self.optimizers.extend(a.out.clone().zip(Some(optimizer(names, operation, a)?))),
            ("copy_", _) => x().slice_set(&names[&a.source].broadcast_as(x().shape())?.contiguous()?, 0, 0)?,
            _ => return compute(names, operation, x(), a).map(Some),
        }
        Ok(None)
    }

    /// Once none is of any more use.
    pub fn drop_gradients(&mut self, names: &Names) {
        let trained = self.optimizers.values().flat_map(|(trained, _)| trained).map(Var::as_tensor);
        let mut variables = names.values().filter(|x| x.is_variable()).chain(trained);
        self.gradients.take_if(|gradients| variables.all(|x| gradients.get(x).is_none()));
    }
}

fn optimizer(names: &Names, kind: &str, a: &Arguments) -> Result<(Vec<Var>, Step)> {
    if a.momentum != 0.0 || a.foreach || a.fused {
        return Err(lacks("`momentum`, `foreach` or `fused`"));
    }
    let trained = a.of.iter().map(|name| &names[name]).filter(|x| x.is_variable()).map(Var::from_tensor);
    let (trained, rate) = (trained.collect::<candle_core::Result<Vec<_>>>()?, a.lr.unwrap_or(1e-3));
    fn stepping(mut optimizer: impl Optimizer + 'static) -> Step {
        Box::new(move |gradients| optimizer.step(gradients))
    }
    let step = match kind {
        "sgd" => stepping(SGD::new(trained.clone(), rate)?),
        _ => stepping(AdamW::new_lr(trained.clone(), rate)?),
    };
    Ok((trained, step))
}

fn compute(names: &Names, operation: &str, x: &Tensor, a: &Arguments) -> Result<Tensor> {
    let dims = Vec::from_iter(a.dim.iter().flat_map(|dim| dim.all()).map(|&at| axis(at, x.rank())));
    let dims = if a.dim.is_some() { dims } else { Vec::from_iter(0..x.rank()) };
    let weight = || a.weight.as_ref().map(|name| &names[name]);
    Ok(match operation {
        "matmul" => x.broadcast_matmul(&names[a.other.as_str().unwrap_or_default()])?,
        "sum" if a.keepdim => x.sum_keepdim(dims)?,
        "sum" => x.sum(dims)?,
        "mean" if a.keepdim => x.mean_keepdim(dims)?,
        "mean" => x.mean(dims)?,
        "softmax" => ops::softmax(x, dims[0])?,
        "relu" => x.relu()?,
        "gelu" => x.gelu_erf()?,
        "exp" => x.exp()?,
        "dropout" => Dropout::new(a.p.unwrap_or(0.5)).forward(x, a.training.unwrap_or(true))?,
        "layer_norm" => {
            let is_last = x.dims().last().is_some_and(|&last| a.normalized_shape == [last]);
            let weight = weight()
                .filter(|_| is_last)
                .ok_or_else(|| lacks("`layer_norm` but with a weight, over one dimension"))?;
            match a.bias.as_ref().map(|name| &names[name]) {
                // The fused kernel has no gradient.
                Some(bias) if [x, weight, bias].iter().any(|it| it.track_op()) => {
                    ops::layer_norm_slow(x, weight, bias, 1e-5)?
                }
                Some(bias) => LayerNorm::new(weight.clone(), bias.clone(), 1e-5).forward(x)?,
                None => LayerNorm::new_no_bias(weight.clone(), 1e-5).forward(x)?,
            }
        }
        "embedding" => {
            let table = weight().expect("it has a weight");
            Embedding::new(table.clone(), table.dim(D::Minus1)?).forward(x)?
        }
        "cross_entropy" => loss::cross_entropy(x, &names[&a.target])?,
        _ => attention(x, &names[&a.key], &names[a.value.as_str().unwrap_or_default()], a.is_causal)?,
    })
}

/// As candle's own models write it. Its fused kernel for the host has no gradient.
fn attention(query: &Tensor, key: &Tensor, value: &Tensor, is_causal: bool) -> candle_core::Result<Tensor> {
    let mut scores = (query.matmul(&key.t()?)? / (query.dim(D::Minus1)? as f64).sqrt())?;
    if is_causal {
        let mask = Tensor::tril2(scores.dim(D::Minus1)?, DType::F32, &Cpu)?.log()?;
        scores = scores.broadcast_add(&mask.narrow(0, 0, scores.dim(D::Minus2)?)?.to_dtype(scores.dtype())?)?;
    }
    ops::softmax(&scores, D::Minus1)?.matmul(value)
}

/// The first product on a thread takes a workspace that stays, as cuBLAS's does.
pub fn warm_up() -> candle_core::Result<()> {
    [DType::F16, DType::F32, DType::F64].into_iter().try_for_each(|dtype| {
        let x = Tensor::zeros((256, 256), dtype, &Cpu)?;
        x.matmul(&x.t()?).map(drop)
    })
}
