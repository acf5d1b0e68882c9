//! A request's `dim`, which is one dimension or a list of them.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Dims {
    One(i64),
    Many(Vec<i64>),
}

impl Dims {
    pub fn all(&self) -> &[i64] {
        match self {
            Self::One(dim) => std::slice::from_ref(dim),
            Self::Many(dims) => dims,
        }
    }
}
