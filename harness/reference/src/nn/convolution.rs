use serde::{Deserialize, Serialize};

use super::{Role, Sizes, Slots, on, one};
use crate::{Result, error::require};

/// The arguments of `Conv1d`, `Conv2d`, `Conv3d` and `ConvTranspose2d`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Convolution {
    pub in_channels: i64,
    pub out_channels: i64,
    pub kernel_size: Sizes,
    pub stride: Option<Sizes>,
    pub padding: Option<Padding>,
    pub output_padding: Option<Sizes>,
    pub dilation: Option<Sizes>,
    #[serde(default = "one")]
    pub groups: i64,
    #[serde(default = "on")]
    pub bias: bool,
    pub padding_mode: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected an integer, a list of integers, `same` or `valid`")]
pub enum Padding {
    Sizes(Sizes),
    Named(String),
}

impl Convolution {
    pub(super) fn slots(&self, rank: usize) -> Result<Slots> {
        require!(self.output_padding.is_none(), "only a transposed convolution takes output_padding");
        if let Some(Padding::Named(name)) = &self.padding {
            require!(name == "same" || name == "valid", "padding `{name}` is neither `same` nor `valid`");
            let strided = self.stride.as_ref().is_some_and(|stride| stride.spread(rank).iter().any(|&step| step != 1));
            require!(name != "same" || !strided, "padding `same` needs a stride of 1");
        }
        self.require_padding_mode(&["zeros", "reflect", "replicate", "circular"])?;
        self.grouped(self.out_channels, self.in_channels, rank)
    }

    pub(super) fn transposed_slots(&self, rank: usize) -> Result<Slots> {
        self.require_padding_mode(&["zeros"])?;
        self.grouped(self.in_channels, self.out_channels, rank)
    }

    fn require_padding_mode(&self, modes: &[&str]) -> Result<()> {
        let known = self.padding_mode.as_deref().is_none_or(|mode| modes.contains(&mode));
        require!(known, "padding_mode must be one of {}", modes.join(", "));
        Ok(())
    }

    /// The weight has all of one side's channels, and one group's share of the other's.
    fn grouped(&self, whole: i64, shared: i64, rank: usize) -> Result<Slots> {
        let groups = self.groups;
        let divides = groups > 0 && whole % groups == 0 && shared % groups == 0;
        require!(divides, "{} and {} channels do not divide into {groups} groups", self.in_channels, self.out_channels);
        let weight = [vec![whole, shared / groups], self.kernel_size.spread(rank)].concat();
        Slots::default().add(Role::Weight, &weight)?.add_if(self.bias, Role::Parameter, &[self.out_channels])
    }
}
