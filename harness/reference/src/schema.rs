//! JSON Schemas of the types that are read from text in ways of their own.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{DType, Location, Release, Scalar, layout::Index, nn::Sizes};

macro_rules! schemas {
    ($($type:ident => $schema:tt;)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    // The list is for completion. Aliases and other spellings are valid too.
    DType => {"anyOf": [{"enum": DType::NAMES}, {"type": "string"}]};
    Location => {"enum": ["cpu", "cuda", "cuda:0", "meta"]};
    Release => {"enum": [2.8, 2.11, 2.16, "2.8", "2.11", "2.16"]};
    Scalar => {"type": ["number", "boolean", "string"]};
    Index => {"type": "string"};
    Sizes => {"type": ["number", "string", "array"]};
}
