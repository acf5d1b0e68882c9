use serde::{Deserialize, Serialize};

use super::{Role::Parameter, Slots, on, require_probability};
use crate::{Result, error::require};

/// The arguments of `MultiheadAttention`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Attention {
    pub embed_dim: i64,
    pub num_heads: i64,
    pub dropout: Option<f64>,
    #[serde(default = "on")]
    pub bias: bool,
    #[serde(default)]
    pub add_bias_kv: bool,
    pub add_zero_attn: Option<bool>,
    pub kdim: Option<i64>,
    pub vdim: Option<i64>,
    pub batch_first: Option<bool>,
}

impl Attention {
    pub(super) fn add_to(&self, slots: Slots) -> Result<Slots> {
        let (width, heads) = (self.embed_dim, self.num_heads);
        require!(width > 0 && heads > 0 && width % heads == 0, "{width} features do not divide into {heads} heads");
        let (keys, values) = (self.kdim.unwrap_or(width), self.vdim.unwrap_or(width));
        // The output projection is a child module, so it moves first.
        let slots = slots.affine(Parameter, width, &[width], self.bias)?;
        let slots = if keys == width && values == width {
            slots.add(Parameter, &[3, width, width])?
        } else {
            [width, keys, values].iter().try_fold(slots, |slots, &inputs| slots.add(Parameter, &[width, inputs]))?
        };
        let slots = slots.add_if(self.bias, Parameter, &[3, width])?;
        slots.add_if(self.add_bias_kv, Parameter, &[width])?.add_if(self.add_bias_kv, Parameter, &[width])
    }
}

/// The arguments of `TransformerEncoderLayer` and `TransformerDecoderLayer`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Transformer {
    pub d_model: i64,
    pub nhead: i64,
    pub dim_feedforward: Option<i64>,
    pub dropout: Option<f64>,
    pub activation: Option<String>,
    pub layer_norm_eps: Option<f64>,
    pub batch_first: Option<bool>,
    pub norm_first: Option<bool>,
    #[serde(default = "on")]
    pub bias: bool,
}

impl Transformer {
    /// An encoder layer has one attention block and a decoder layer two. Each block has a norm, as has the feed-forward.
    pub(super) fn slots(&self, attention_blocks: usize) -> Result<Slots> {
        require_probability(self.dropout)?;
        let known = self.activation.as_deref().is_none_or(|name| name == "relu" || name == "gelu");
        require!(known, "activation must be `relu` or `gelu`");
        let (width, hidden, bias) = (self.d_model, self.dim_feedforward.unwrap_or(2048), self.bias);
        let attention = Attention { embed_dim: width, num_heads: self.nhead, bias, ..Attention::default() };
        let slots = (0..attention_blocks).try_fold(Slots::default(), |slots, _| attention.add_to(slots))?;
        let slots = slots.affine(Parameter, hidden, &[width], bias)?.affine(Parameter, width, &[hidden], bias)?;
        (0..=attention_blocks).try_fold(slots, |slots, _| slots.affine(Parameter, width, &[], bias))
    }
}
