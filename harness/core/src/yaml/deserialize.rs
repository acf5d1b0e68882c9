//! From [`Node`]s to derived types, with errors that give the line and the nearest valid word. Wherever an integer is
//! wanted, it may be written in any way that [`parse_integer`] reads.

use std::fmt::Display;

use serde::de::{
    self, DeserializeSeed, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};

use super::{Content, Error, Map, Node, Result};
use crate::{
    units::{parse_integer, whole},
    words,
};

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self { line: None, message: message.to_string() }
    }

    fn unknown_variant(word: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(words::unknown("word", word, valid))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is missing"))
    }

    fn invalid_type(found: de::Unexpected<'_>, wanted: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {wanted}, found {found}"))
    }
}

impl Node {
    fn integer(&self) -> Result<i128> {
        match &self.content {
            Content::Int(value) => Ok(*value),
            Content::Float(value) => whole(*value).ok_or_else(|| self.mismatch("an integer")),
            Content::Text(text) => parse_integer(text).map_err(|message| Error::at(self.line, message)),
            _ => Err(self.mismatch("an integer")),
        }
    }

    fn locate<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.or_at(self.line))
    }
}

fn visit_integer<'de, V: Visitor<'de>>(value: i128, visitor: V) -> Result<V::Value> {
    // serde's untagged enums hold no wider integer than these two.
    match (i64::try_from(value), u64::try_from(value)) {
        (Ok(value), _) => visitor.visit_i64(value),
        (_, Ok(value)) => visitor.visit_u64(value),
        _ => visitor.visit_i128(value),
    }
}

fn visit_map<'de, V: Visitor<'de>>(map: &'de Map, visitor: V) -> Result<V::Value> {
    visitor.visit_map(MapDeserializer::new(map.entries.iter().map(|entry| (entry.key.as_str(), &entry.value))))
}

macro_rules! deserialize_integers {
    ($($method:ident $visit:ident $type:ty;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let value = self.integer()?;
            let range = || self.mismatch(&format!("an integer from {} to {}", <$type>::MIN, <$type>::MAX));
            self.locate(visitor.$visit(<$type>::try_from(value).ok().ok_or_else(range)?))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.locate(match &self.content {
            Content::Null => visitor.visit_unit(),
            Content::Bool(value) => visitor.visit_bool(*value),
            Content::Int(value) => visit_integer(*value, visitor),
            Content::Float(value) => visitor.visit_f64(*value),
            Content::Text(text) => match (text.replace('_', "").parse::<i128>(), parse_integer(text)) {
                (_, Ok(value)) if !text.contains('.') || text.ends_with(['B', 'b']) => visit_integer(value, visitor),
                (Ok(_), Err(message)) => Err(Error::at(self.line, message)),
                _ => visitor.visit_str(text),
            },
            Content::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Content::Map(map) => visit_map(map, visitor),
        })
    }

    deserialize_integers! {
        deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32;
        deserialize_u64 visit_u64 u64;
        deserialize_i64 visit_i64 i64;
        deserialize_i128 visit_i128 i128;
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.locate(match &self.content {
            Content::Text(text) => visitor.visit_str(text),
            Content::Int(value) => visitor.visit_string(value.to_string()),
            Content::Null => Err(self.mismatch("text")),
            _ => Err(self.mismatch("text (put it in quotes)")),
        })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if matches!(self.content, Content::List(_)) {
            self.deserialize_any(visitor)
        } else {
            Err(self.mismatch("a list"))
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.locate(if matches!(self.content, Content::Null) { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _name: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _name: &str, fields: &[&str], visitor: V) -> Result<V::Value> {
        let Content::Map(map) = &self.content else {
            return Err(self.mismatch(&format!("a map with the keys {}", fields.join(", "))));
        };
        map.allow(fields)?;
        self.locate(visit_map(map, visitor))
    }

    /// A variant is a word, or a map from a word to its arguments.
    fn deserialize_enum<V: Visitor<'de>>(self, name: &str, variants: &[&str], visitor: V) -> Result<V::Value> {
        let (word, arguments) = match &self.content {
            Content::Text(word) => (word, None),
            Content::Map(Map { entries, .. }) if entries.len() == 1 => (&entries[0].key, Some(&entries[0].value)),
            _ => return Err(self.mismatch(&format!("one of {}", variants.join(", ")))),
        };
        if !variants.contains(&word.as_str()) {
            let what: String =
                name.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c])).collect();
            return Err(Error::at(self.line, words::unknown(what.to_lowercase().trim(), word, variants)));
        }
        self.locate(visitor.visit_enum(Variant { word, arguments }))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 u8 u128 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct map identifier
        ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Variant<'a> {
    word: &'a str,
    arguments: Option<&'a Node>,
}

impl<'a> Variant<'a> {
    fn arguments(&self) -> Result<&'a Node> {
        self.arguments.ok_or_else(|| de::Error::custom(format!("`{}` needs arguments", self.word)))
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(IntoDeserializer::<Error>::into_deserializer(self.word))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        match self.arguments {
            None => Ok(()),
            Some(Node { content: Content::Map(map), .. }) => map.allow(&[]),
            Some(other) => Err(other.mismatch("no arguments")),
        }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.arguments()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _length: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_seq(self.arguments()?, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self.arguments()?, "", fields, visitor)
    }
}
