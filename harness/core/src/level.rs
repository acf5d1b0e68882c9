//! Levels of conformance: how much of PyTorch's behaviour a target is held to.

use memspec_reference::Release;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    case::Device,
    fact::{Fact, Gap},
    report::Setup,
    target::{Run, Target},
};

/// How much of PyTorch's behaviour a target is held to.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// What a library's users can observe: shapes, dtypes, values, bytes, sharing and lifetime.
    Observable,
    /// Also how PyTorch does it: its strides and offsets, and every choice of its allocator.
    #[default]
    Exact,
}

impl Level {
    pub fn holds(self, fact: Fact) -> bool {
        fact.level() <= self
    }

    pub fn is_exact(&self) -> bool {
        *self == Self::Exact
    }

    /// The words that follow a target's name in a verdict. The exact level goes without saying.
    pub fn remark(self) -> String {
        if self.is_exact() { String::new() } else { format!(" at the {self} level") }
    }

    /// The same target, held to this level in place of [its own](Target::level).
    pub fn of(self, target: &dyn Target) -> impl Target {
        AtLevel(self, target)
    }
}

struct AtLevel<'a>(Level, &'a dyn Target);

#[warn(clippy::missing_trait_methods)]
impl Target for AtLevel<'_> {
    fn level(&self) -> Level {
        self.0
    }

    fn name(&self) -> &str {
        self.1.name()
    }

    fn setup(&self) -> Setup {
        self.1.setup()
    }

    fn release(&self) -> Option<Release> {
        self.1.release()
    }

    fn lists_segments(&self) -> bool {
        self.1.lists_segments()
    }

    fn takes_turns(&self) -> bool {
        self.1.takes_turns()
    }

    fn times_round_trips(&self) -> bool {
        self.1.times_round_trips()
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        self.1.start(device)
    }
}
