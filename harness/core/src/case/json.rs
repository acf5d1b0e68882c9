//! A step as JSON, in the form that it has in a case file.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::{Map, Value, json};

use super::Call;

impl Call {
    /// `{"zeros": {"out": "x", "shape": [4]}}`, with `of` always a list. It fails only on an integer past 64 bits.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        let name = self.operation.name();
        let mut arguments = Map::new();
        arguments.extend(self.out.as_ref().map(|out| ("out".into(), json!(out))));
        let takes_of = !self.of.is_empty() || *self.operation.signature().0.end() > 1;
        arguments.extend(takes_of.then(|| ("of".into(), json!(self.of))));
        arguments.extend(given(serde_json::to_value(&self.operation)?.get_mut(name).map(Value::take)));
        if let Some(location) = self.operation.location().filter(|location| location.pins()) {
            arguments.extend([("device".into(), json!(location.device())), ("pin_memory".into(), json!(true))]);
        }
        Ok(json!({ name: arguments }))
    }
}

pub(super) fn calls<S: Serializer>(calls: &[Call], serializer: S) -> Result<S::Ok, S::Error> {
    calls.iter().map(Call::to_json).collect::<Result<Vec<_>, _>>().map_err(S::Error::custom)?.serialize(serializer)
}

/// The members that have a value, with each layer's arguments back beside its class.
fn given(object: Option<Value>) -> Map<String, Value> {
    let mut members = Map::new();
    let Some(Value::Object(object)) = object else { return members };
    let is_layer = object.get("layer").is_some_and(Value::is_object);
    for (key, value) in object {
        match (key.as_str(), value) {
            (_, Value::Null) => {}
            ("layers", _) if is_layer => {}
            ("layers", Value::Array(entries)) => {
                members.insert(key, entries.into_iter().map(|entry| given(Some(entry))).collect());
            }
            ("layer", Value::Object(class)) => class.into_iter().for_each(|(class, arguments)| {
                members.insert(key.clone(), class.into());
                members.extend(given(Some(arguments)));
            }),
            (_, value) => _ = members.insert(key, value),
        }
    }
    members
}
