//! A forward pass through a module's layers, one after another, as in `nn.Sequential`.

use super::{Layer, Module};
use crate::{
    Error, Result,
    autograd::{Autograd, Variable},
};

impl Module {
    pub fn forward(&self, torch: &Autograd, input: &Variable) -> Result<Variable> {
        self.layers.iter().try_fold(input.clone(), |x, (layer, places)| {
            let own = |nth: usize| places.get(nth).map(|&place| &self.tensors[place]);
            let weight = || own(0).expect("the layer has a weight");
            match *layer {
                Layer::Linear { .. } if weight().layout().rank() == 2 => torch.linear(&x, weight(), own(1)),
                Layer::Embedding {
                    max_norm: None,
                    scale_grad_by_freq: None | Some(false),
                    sparse: None | Some(false),
                    ..
                } => torch.embedding(&x, weight()),
                Layer::LayerNorm { ref normalized_shape, .. } => {
                    torch.layer_norm(&x, &normalized_shape.spread(1), own(0), own(1))
                }
                Layer::ReLU { inplace: Some(true) } => torch.relu_in_place(&x).map(|()| x),
                Layer::ReLU { .. } => torch.relu(&x),
                Layer::GELU {} => torch.gelu(&x),
                Layer::Dropout { p } => torch.dropout(&x, p.unwrap_or(0.5), true),
                Layer::Softmax { dim } => torch.softmax(&x, dim),
                _ => Err(Error::Unmodelled("a forward pass through such a layer".into())),
            }
        })
    }
}
