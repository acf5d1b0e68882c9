//! What a script's live memory is for.

use std::{
    collections::BTreeMap,
    ops::{Add, Index, IndexMut},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumCount, VariantArray};

/// In the order in which a picture stacks them: the longest lived first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    EnumCount,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Parameters,
    /// An optimizer's state.
    Optimizer,
    /// Batches, modules' buffers, and whatever else the script keeps.
    Other,
    /// Scratch space that an operation takes besides its results.
    Workspaces,
    /// The buckets and gathered layers of a distributed job.
    Communication,
    Gradients,
    /// What a forward pass keeps for the backward pass or, where none follows, all that the model computes.
    Activations,
    Temporaries,
}

/// Bytes for each kind. JSON names them all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<Kind, u64>", into = "BTreeMap<Kind, u64>")]
pub struct ByKind([u64; Kind::COUNT]);

impl ByKind {
    pub fn iter(self) -> impl Iterator<Item = (Kind, u64)> {
        Kind::VARIANTS.iter().copied().zip(self.0)
    }

    pub fn total(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    /// Those that are not 0.
    pub fn largest_first(self) -> Vec<(Kind, u64)> {
        let mut kinds: Vec<_> = self.iter().filter(|&(_, bytes)| bytes > 0).collect();
        kinds.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        kinds
    }
}

impl Add for ByKind {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

impl Index<Kind> for ByKind {
    type Output = u64;

    fn index(&self, kind: Kind) -> &u64 {
        &self.0[kind as usize]
    }
}

impl IndexMut<Kind> for ByKind {
    fn index_mut(&mut self, kind: Kind) -> &mut u64 {
        &mut self.0[kind as usize]
    }
}

impl From<ByKind> for BTreeMap<Kind, u64> {
    fn from(bytes: ByKind) -> Self {
        bytes.iter().collect()
    }
}

impl From<BTreeMap<Kind, u64>> for ByKind {
    fn from(bytes: BTreeMap<Kind, u64>) -> Self {
        Self(std::array::from_fn(|index| bytes.get(&Kind::VARIANTS[index]).copied().unwrap_or(0)))
    }
}
