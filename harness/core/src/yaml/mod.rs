//! YAML, read into a tree that remembers its lines. Nothing outside this module knows serde_yaml.

mod deserialize;
mod read;

pub use read::documents;
use serde::{Deserialize, Serialize};

use crate::words;

/// In block style.
pub fn write(value: &impl Serialize) -> String {
    serde_yaml::to_string(value).expect("YAML has a form for every value")
}

/// A problem at a line of the text.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub line: Option<u32>,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn at(line: u32, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn or_at(self, line: u32) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub line: u32,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Debug, Clone, Default)]
pub struct Map {
    pub entries: Vec<Entry>,
    /// Keys that are valid here, but were [taken](Map::take) to be read separately.
    taken: &'static [&'static str],
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub line: u32,
    pub key: String,
    pub value: Node,
}

impl Node {
    /// A map of one entry.
    pub fn keyed(line: u32, key: &str, value: Node) -> Self {
        Map { entries: vec![Entry { line, key: key.into(), value }], taken: &[] }.into_node(line)
    }

    /// How many values it holds. Long text counts as several.
    pub fn weight(&self) -> usize {
        1 + match &self.content {
            Content::Text(text) => text.len() / size_of::<Self>(),
            Content::List(items) => items.iter().map(Self::weight).sum(),
            Content::Map(map) => map.entries.iter().map(|entry| entry.value.weight()).sum(),
            _ => 0,
        }
    }

    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        T::deserialize(self).map_err(|error| error.or_at(self.line))
    }

    /// `wanted` describes the map for the error. Nothing at all counts as an empty map.
    pub fn into_map(self, wanted: &str) -> Result<Map> {
        match self.content {
            Content::Map(map) => Ok(map),
            Content::Null => Ok(Map::default()),
            _ => Err(self.mismatch(wanted)),
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Error {
        let found = match &self.content {
            Content::Null => "nothing".into(),
            Content::Bool(value) => format!("`{value}`"),
            Content::Int(value) => format!("`{value}`"),
            Content::Float(value) => format!("`{value:?}`"),
            Content::Text(text) => format!("`{}`", words::shortened(text, 60)),
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        };
        Error::at(self.line, format!("expected {wanted}, found {found}"))
    }
}

impl Map {
    pub fn into_node(self, line: u32) -> Node {
        Node { line, content: Content::Map(self) }
    }

    /// Removes the values of these keys. A mistyped key that is left can still be matched to one of them.
    pub fn take<const N: usize>(&mut self, keys: &'static [&'static str; N]) -> [Option<Node>; N] {
        self.taken = keys;
        keys.map(|key| Some(self.entries.remove(self.entries.iter().position(|entry| entry.key == key)?).value))
    }

    /// Refuses any key but these.
    pub fn allow(&self, keys: &[&str]) -> Result<()> {
        match self.entries.iter().find(|entry| !keys.contains(&entry.key.as_str())) {
            Some(entry) => Err(Error::at(entry.line, words::unknown("key", &entry.key, self.taken.iter().chain(keys)))),
            None => Ok(()),
        }
    }
}
