//! The cards that a script can be run on.

use std::{str::FromStr, sync::LazyLock};

use serde::{Deserialize, Serialize};

use crate::{words, yaml};

/// A row of `gpus.yaml`, which explains the fields. Reports show those that bear on a verdict.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub product: String,
    pub memory: u64,
    pub context: u64,
    pub capability: u32,
    pub multiprocessors: u32,
    #[serde(skip_serializing)]
    pub each: Multiprocessor,
    #[serde(skip_serializing)]
    pub l2_cache: u64,
    #[serde(skip_serializing)]
    pub bus_width: u32,
    #[serde(skip_serializing)]
    pub clock: u32,
    #[serde(skip_serializing)]
    pub memory_clock: u32,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Multiprocessor {
    pub threads: u32,
    pub blocks: u32,
    pub shared_memory: u64,
}

static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let read = |node: yaml::Result<yaml::Node>| node?.read();
    yaml::documents(include_str!("gpus.yaml")).map(read).find_map(Result::ok).expect("gpus.yaml lists the cards")
});

/// A card, by a name such as `a100-80gb`, `H100` or `RTX 4090`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Gpu(usize);

impl Gpu {
    pub const DEFAULT: Self = Self(0);

    pub fn profile(self) -> &'static Profile {
        &PROFILES[self.0]
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..PROFILES.len()).map(Self)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        PROFILES.iter().map(|profile| profile.name.as_str())
    }
}

impl FromStr for Gpu {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
        let is_meant = |name: &str| {
            let model = name.strip_suffix("gb").and_then(|name| name.rsplit_once('-')).map(|(model, _)| model);
            [Some(name), model].into_iter().flatten().any(|name| bare(name) == bare(text))
        };
        match Self::names().enumerate().filter(|(_, name)| is_meant(name)).collect::<Vec<_>>()[..] {
            [(index, _)] => Ok(Self(index)),
            [(_, one), (_, other), ..] => Err(format!("`{text}` is ambiguous; write {one} or {other}")),
            [] => Err(words::unknown("GPU", text, Self::names())),
        }
    }
}

impl TryFrom<String> for Gpu {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Gpu> for String {
    fn from(gpu: Gpu) -> Self {
        gpu.profile().name.clone()
    }
}
