//! The releases of PyTorch that the model can follow.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::allocator::Ties;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Release {
    V2_8,
    V2_11,
    #[default]
    V2_16,
}

impl Release {
    const ALL: [(Self, (u32, u32)); 3] = [(Self::V2_8, (2, 8)), (Self::V2_11, (2, 11)), (Self::V2_16, (2, 16))];
    pub const NAMES: &[&str] = &["2.8", "2.11", "2.16"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The release that a version such as `2.9.1+cu128` is taken to act like: its own, or else the next one.
    pub fn like(version: &str) -> Option<Self> {
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        let version = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        Some(Self::ALL.iter().find(|(_, own)| version <= *own).map_or(Self::default(), |&(release, _)| release))
    }

    pub fn ties(self) -> Ties {
        if self < Self::V2_16 { Ties::Address } else { Ties::Oldest }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Release {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::like(&name).filter(|release| release.name() == name).ok_or_else(|| {
            de::Error::custom(format!("the release of PyTorch must be one of {}", Self::NAMES.join(", ")))
        })
    }
}
