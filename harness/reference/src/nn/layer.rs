//! The layer classes. Each takes its constructor's arguments, including those that have no bearing on memory.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Attention, Convolution, Recurrent, Role, Slots, on, recurrent::Cell, require_probability};
use crate::{Result, error::require};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub enum Layer {
    Linear {
        in_features: i64,
        out_features: i64,
        #[serde(default = "on")]
        bias: bool,
    },
    Conv1d(Convolution),
    Conv2d(Convolution),
    Conv3d(Convolution),
    ConvTranspose2d(Convolution),
    Embedding {
        num_embeddings: i64,
        embedding_dim: i64,
        padding_idx: Option<i64>,
        max_norm: Option<f64>,
        norm_type: Option<f64>,
        scale_grad_by_freq: Option<bool>,
        sparse: Option<bool>,
    },
    LayerNorm {
        normalized_shape: Sizes,
        eps: Option<f64>,
        #[serde(default = "on")]
        elementwise_affine: bool,
        #[serde(default = "on")]
        bias: bool,
    },
    RMSNorm {
        normalized_shape: Sizes,
        eps: Option<f64>,
        #[serde(default = "on")]
        elementwise_affine: bool,
    },
    GroupNorm {
        num_groups: i64,
        num_channels: i64,
        eps: Option<f64>,
        #[serde(default = "on")]
        affine: bool,
        #[serde(default = "on")]
        bias: bool,
    },
    BatchNorm1d(BatchNorm),
    BatchNorm2d(BatchNorm),
    RNN(Recurrent),
    LSTM(Recurrent),
    GRU(Recurrent),
    MultiheadAttention(Attention),
    TransformerEncoderLayer(super::Transformer),
    TransformerDecoderLayer(super::Transformer),
    ReLU {
        inplace: Option<bool>,
    },
    GELU {},
    Dropout {
        p: Option<f64>,
    },
    Softmax {
        dim: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchNorm {
    pub num_features: i64,
    pub eps: Option<f64>,
    pub momentum: Option<f64>,
    #[serde(default = "on")]
    pub affine: bool,
    #[serde(default = "on")]
    pub track_running_stats: bool,
    #[serde(default = "on")]
    pub bias: bool,
}

impl Layer {
    pub(super) fn slots(&self) -> Result<Slots> {
        match *self {
            Self::Linear { in_features, out_features, bias } => {
                Slots::default().affine(Role::Weight, out_features, &[in_features], bias)
            }
            Self::Conv1d(ref convolution) => convolution.slots(1),
            Self::Conv2d(ref convolution) => convolution.slots(2),
            Self::Conv3d(ref convolution) => convolution.slots(3),
            Self::ConvTranspose2d(ref convolution) => convolution.transposed_slots(2),
            Self::Embedding { num_embeddings: rows, embedding_dim, padding_idx, .. } => {
                let slots = Slots::default().add(Role::Weight, &[rows, embedding_dim])?;
                require!(padding_idx.is_none_or(|row| (-rows..rows).contains(&row)), "padding_idx is not a row");
                Ok(slots)
            }
            Self::LayerNorm { ref normalized_shape, elementwise_affine, bias, .. } => {
                norm(&normalized_shape.spread(1), elementwise_affine, bias)
            }
            Self::RMSNorm { ref normalized_shape, elementwise_affine, .. } => {
                norm(&normalized_shape.spread(1), elementwise_affine, false)
            }
            Self::GroupNorm { num_groups, num_channels, affine, bias, .. } => {
                let divides = num_channels.checked_rem(num_groups) == Some(0);
                require!(divides, "{num_channels} channels do not divide into {num_groups} groups");
                norm(&[num_channels], affine, bias)
            }
            Self::BatchNorm1d(ref batch) | Self::BatchNorm2d(ref batch) => {
                let (features, tracks) = (&[batch.num_features], batch.track_running_stats);
                norm(features, batch.affine, batch.bias)?
                    .add_if(tracks, Role::Buffer, features)?
                    .add_if(tracks, Role::Buffer, features)?
                    .add_if(tracks, Role::Counter, &[])
            }
            Self::RNN(ref recurrent) => recurrent.slots(Cell::Elman),
            Self::LSTM(ref recurrent) => recurrent.slots(Cell::Lstm),
            Self::GRU(ref recurrent) => recurrent.slots(Cell::Gru),
            Self::MultiheadAttention(ref attention) => attention.add_to(Slots::default()),
            Self::TransformerEncoderLayer(ref transformer) => transformer.slots(1),
            Self::TransformerDecoderLayer(ref transformer) => transformer.slots(2),
            Self::Dropout { p } => require_probability(p).map(|()| Slots::default()),
            Self::ReLU { .. } | Self::GELU {} | Self::Softmax { .. } => Ok(Slots::default()),
        }
    }

    /// The elements of the single buffer into which cuDNN gathers a recurrent layer. It always has room for biases.
    pub(super) fn cudnn_buffer(&self) -> Result<Option<i64>> {
        let (recurrent, cell) = match self {
            Self::RNN(recurrent) => (recurrent, Cell::Elman),
            Self::LSTM(recurrent) => (recurrent, Cell::Lstm),
            Self::GRU(recurrent) => (recurrent, Cell::Gru),
            _ => return Ok(None),
        };
        let slots = Recurrent { bias: true, ..recurrent.clone() }.slots(cell)?;
        slots.0.iter().try_fold(0, |sum, slot| crate::error::add(sum, slot.nelement)).map(Some)
    }
}

fn norm(shape: &[i64], affine: bool, bias: bool) -> Result<Slots> {
    Slots::default().add_if(affine, Role::Weight, shape)?.add_if(affine && bias, Role::Parameter, shape)
}

/// One size for every dimension, or a size for each.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Sizes {
    All(i64),
    Each(Vec<i64>),
}

impl Sizes {
    pub(super) fn spread(&self, rank: usize) -> Vec<i64> {
        match self {
            Self::All(size) => vec![*size; rank],
            Self::Each(sizes) => sizes.clone(),
        }
    }
}

impl<'de> Deserialize<'de> for Sizes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> de::Visitor<'de> for OneOrMany {
            type Value = Sizes;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an integer or a list of integers")
            }
            fn visit_i64<E>(self, size: i64) -> Result<Sizes, E> {
                Ok(Sizes::All(size))
            }
            fn visit_u64<E: de::Error>(self, size: u64) -> Result<Sizes, E> {
                size.try_into().map(Sizes::All).map_err(E::custom)
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, sizes: A) -> Result<Sizes, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(sizes)).map(Sizes::Each)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}
