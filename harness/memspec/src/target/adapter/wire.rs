//! The messages of the protocol that docs/adapters.md describes.

use std::{collections::BTreeMap, time::Duration};

use memspec_reference::{Location, allocator::Ties};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{
    case::{Device, Operation},
    fact::{Fact, Facts, Gap, Refusal, Type, Value},
    target::Answer,
};

pub(super) const PROTOCOL: u32 = 1;

/// An adapter's first line. Its lists are of words, so that it may name what only a later memspec knows.
#[derive(Deserialize)]
pub(super) struct Handshake {
    pub protocol: u32,
    pub name: String,
    pub version: String,
    pub device: Option<String>,
    pub facts: Vec<String>,
    /// All of them, if there is no list.
    pub operations: Option<Vec<String>>,
    /// Whether it can time its own steps.
    #[serde(default)]
    pub timed: bool,
    /// Which of `meta`, `pin_memory`, `lazy` and `gives_up` it knows. An adapter that has not heard of them might ignore them.
    #[serde(default)]
    pub features: Vec<String>,
    /// Whether it is PyTorch itself, so that `version` names a release.
    #[serde(default)]
    pub pytorch: bool,
}

impl Handshake {
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|known| known == feature)
    }

    /// What the adapter lacks for the operation.
    pub fn lacks(&self, operation: &Operation) -> Option<String> {
        let name = operation.name();
        match operation.location() {
            _ if self.operations.as_ref().is_some_and(|known| !known.iter().any(|it| it == name)) => {
                Some(format!("`{name}`"))
            }
            Some(Location::Meta) if !self.has("meta") => Some("meta device".into()),
            Some(location) if location.pins() && !self.has("pin_memory") => Some("`pin_memory`".into()),
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request<'a> {
    Start {
        #[serde(skip_serializing_if = "Option::is_none")]
        capacity: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        alloc_conf: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        ties: Option<Ties>,
    },
    Locate {},
    #[serde(untagged)]
    Step {
        step: Json,
        facts: &'a [Fact],
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        timed: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        gives_up: Option<String>,
    },
}

impl<'a> Request<'a> {
    pub fn start(device: &'a Device) -> Self {
        let alloc_conf = device.alloc_conf.as_ref().map(|conf| &*conf.text);
        Self::Start { capacity: device.capacity, alloc_conf, ties: device.named_ties() }
    }

    pub fn line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("a request has only text for keys");
        line.push(b'\n');
        line
    }
}

/// An unknown key is refused, since a misspelt `error` would otherwise read as success.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    pub unsupported: Option<String>,
    pub pid: Option<u32>,
    seconds: Option<f64>,
    pub error: Option<Refusal>,
    message: Option<String>,
    #[serde(default)]
    facts: BTreeMap<String, Json>,
    storage: Option<u64>,
    #[serde(default)]
    other_storages: Vec<u64>,
    approximate: Option<String>,
}

impl Reply {
    pub fn time(&self) -> Result<Duration, String> {
        let seconds = self.seconds.ok_or("`seconds` is missing")?;
        Duration::try_from_secs_f64(seconds).map_err(|_| format!("`seconds` cannot be {seconds}"))
    }

    pub fn answer(mut self, wanted: &[Fact]) -> Result<Answer, String> {
        let mut facts = Facts::default();
        for &fact in wanted {
            let Some(json) = self.facts.remove(fact.name()).filter(|json| !json.is_null()) else { continue };
            let found = match json["unsupported"].as_str() {
                Some(why) => Err(Gap::Unsupported(why.into())),
                None => Ok(value(fact, json).map_err(|error| format!("`{fact}`: {error}"))?),
            };
            facts.0.insert(fact, found);
        }
        let refusal = self.error.map(|refusal| (refusal, self.message.unwrap_or_default()));
        Ok(Answer {
            refusal,
            facts,
            storage: self.storage,
            other_storages: self.other_storages,
            approximation: self.approximate,
            ..Answer::default()
        })
    }
}

fn value(fact: Fact, json: Json) -> serde_json::Result<Value> {
    use serde_json::from_value as read;
    match fact.value_type() {
        Type::Bytes | Type::Count => read(json).map(Value::Number),
        Type::Flag => read(json).map(Value::Flag),
        Type::Dtype => read(json).map(Value::Dtype),
        Type::Integers => read(json).map(Value::Integers),
        Type::Names => read(json).map(Value::Names),
        Type::Numbers => read(json).map(Value::Numbers),
    }
}
