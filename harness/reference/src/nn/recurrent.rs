use serde::{Deserialize, Serialize};

use super::{MAX_LAYERS, Role, Slots, module::too_many_layers, on, one, require_probability};
use crate::{
    Result,
    error::{mul, require},
};

/// The arguments of `RNN`, `LSTM` and `GRU`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Recurrent {
    pub input_size: i64,
    pub hidden_size: i64,
    #[serde(default = "one")]
    pub num_layers: i64,
    pub nonlinearity: Option<String>,
    #[serde(default = "on")]
    pub bias: bool,
    pub batch_first: Option<bool>,
    pub dropout: Option<f64>,
    #[serde(default)]
    pub bidirectional: bool,
    pub proj_size: Option<i64>,
}

/// The kinds of cell, numbered by their gates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Elman = 1,
    Gru = 3,
    Lstm = 4,
}

impl Recurrent {
    pub(super) fn slots(&self, cell: Cell) -> Result<Slots> {
        self.validate(cell)?;
        let gates = mul(cell as i64, self.hidden_size)?;
        let projection = self.proj_size.filter(|&size| size > 0);
        let output = projection.unwrap_or(self.hidden_size);
        let directions = 1 + i64::from(self.bidirectional);
        let mut slots = Slots::default();
        for pass in 0..self.num_layers * directions {
            let input = if pass < directions { self.input_size } else { mul(output, directions)? };
            slots = slots
                .add(Role::Parameter, &[gates, input])?
                .add(Role::Parameter, &[gates, output])?
                .add_if(self.bias, Role::Parameter, &[gates])?
                .add_if(self.bias, Role::Parameter, &[gates])?
                .add_if(projection.is_some(), Role::Parameter, &[output, self.hidden_size])?;
        }
        Ok(slots)
    }

    fn validate(&self, cell: Cell) -> Result<()> {
        let positive = self.input_size > 0 && self.hidden_size > 0 && self.num_layers > 0;
        require!(positive, "input_size, hidden_size and num_layers must be positive");
        if self.num_layers > MAX_LAYERS as i64 {
            return Err(too_many_layers());
        }
        if let Some(size) = self.proj_size {
            require!(cell == Cell::Lstm, "only an LSTM takes proj_size");
            require!((0..self.hidden_size).contains(&size), "proj_size must be at least 0 and less than hidden_size");
        }
        if let Some(name) = &self.nonlinearity {
            require!(cell == Cell::Elman, "only an RNN takes nonlinearity");
            require!(name == "tanh" || name == "relu", "nonlinearity `{name}` is neither `tanh` nor `relu`");
        }
        require_probability(self.dropout)
    }
}
