//! The JSON Schema by which editors complete and check cases. It is lenient where the parser reads many spellings.

use memspec_reference::{DType, Release, allocator::Ties, nn::Layer};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use super::Operation;
use crate::fact::{About, Fact, Refusal, Type};

pub fn schema() -> String {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "memspec case",
        "type": ["object", "null"],
        "properties": {
            "name": derived::<String>(),
            "about": derived::<String>(),
            "pytorch": derived::<Release>(),
            "device": object(json!({
                "capacity": derived::<u64>(),
                "alloc_conf": derived::<String>(),
                "ties": derived::<Ties>(),
            })),
            "optional": derived::<bool>(),
            "matrix": {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}},
            "steps": {"type": "array"},
        },
        // In a case with a matrix, a `{name}` may stand for anything.
        "if": {"required": ["matrix"]},
        "else": {"properties": {"steps": {"$ref": "#/definitions/steps"}}},
        "required": ["steps"],
        "additionalProperties": false,
        "definitions": {
            "steps": {"type": "array", "minItems": 1, "items": step()},
            "layers": {"type": "array", "items": layer()},
        },
    });
    format!("{schema:#}\n")
}

fn derived<T: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::draft07().with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let generator = settings.with_transform(RecursiveTransform(loosen)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// An integer may be written `4e6` or `4 MB`, and text may be a bare number.
fn loosen(schema: &mut Schema) {
    let has = |name| schema.get("type").is_some_and(|kind| kind == name || kind[0] == name);
    if has("integer") || (has("string") && schema.get("enum").is_none()) {
        schema.insert("type".into(), json!(["number", "string"]));
        ["format", "minimum", "maximum"].into_iter().for_each(|key| _ = schema.remove(key));
    }
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

/// The names of an enum's variants, each with the schema of its fields.
fn variants<T: JsonSchema>() -> Vec<(String, Value)> {
    let of_variant = |variant: &Value| -> Vec<_> {
        let words =
            variant["enum"].as_array().into_iter().flatten().chain([&variant["const"]]).filter_map(Value::as_str);
        let keyed = variant["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, fields)| (name.clone(), fields.clone()));
        words.map(|word| (word.into(), object(json!({})))).chain(keyed).collect()
    };
    derived::<T>()["oneOf"].as_array().into_iter().flatten().flat_map(of_variant).collect()
}

fn with_fields(mut fields: Value, more: &Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(name, field)| fields["properties"][name] = field.clone());
    fields["additionalProperties"] = false.into();
    fields
}

fn step() -> Value {
    let names = json!({"type": ["string", "array"], "items": {"type": "string"}});
    let (mut words, mut keys) = (Vec::new(), Map::new());
    for (name, fields) in variants::<Operation>() {
        let mut arguments = with_fields(fields, &json!({"out": {"type": "string"}, "of": names}));
        if let Some(layers) = arguments["properties"].get_mut("layers") {
            *layers = json!({"$ref": "#/definitions/layers"});
        }
        let is_new_tensor = ["shape", "values"].iter().any(|key| arguments["properties"].get(key).is_some());
        if is_new_tensor && arguments["properties"].get("device").is_some() {
            arguments["properties"]["pin_memory"] = derived::<bool>();
            arguments["properties"]["requires_grad"] = derived::<bool>();
        }
        if ["no_grad", "autocast", "activation_checkpoint"].contains(&name.as_str()) {
            arguments["properties"]["steps"] = json!({"$ref": "#/definitions/steps"});
            arguments["required"] = json!(["steps"]);
        }
        // With no other argument, names may stand for `of`.
        if arguments.get("required").or(arguments.get("oneOf")).is_none() {
            arguments["type"] = json!(["object", "string", "array", "null"]);
            words.push(name.clone());
        }
        keys.insert(name, arguments);
    }
    keys.insert("loop".into(), object(json!({"times": derived::<u64>(), "steps": {"$ref": "#/definitions/steps"}})));
    keys.insert("as".into(), derived::<String>());
    keys.insert("expect".into(), expect());
    json!({"anyOf": [{"enum": words}, object(keys.into())]})
}

fn expect() -> Value {
    let range = object(json!({"min": derived::<u64>(), "max": derived::<u64>()}));
    let change = object(json!({"since": derived::<String>(), "by": {"anyOf": [derived::<i64>(), range]}}));
    let value = |fact: Fact| match fact.value_type() {
        Type::Bytes | Type::Count if fact.about() == [About::Machine] => {
            json!({"anyOf": [derived::<u64>(), range, change]})
        }
        Type::Bytes | Type::Count => json!({"anyOf": [derived::<u64>(), range]}),
        Type::Flag => derived::<bool>(),
        Type::Dtype => derived::<DType>(),
        Type::Integers => derived::<Vec<i64>>(),
        Type::Names => json!({"type": ["string", "array"]}),
        Type::Numbers => json!({}),
    };
    let facts = Fact::VARIANTS.iter().filter_map(|&name| Some((name.into(), value(name.parse().ok()?))));
    object(Value::Object(facts.chain([("error".into(), derived::<Refusal>())]).collect()))
}

fn layer() -> Value {
    let shared = json!({"repeat": derived::<u64>(), "name": derived::<String>()});
    let group = with_fields(object(json!({"layers": {"$ref": "#/definitions/layers"}})), &shared);
    let classes = variants::<Layer>().into_iter().map(|(class, fields)| {
        with_fields(with_fields(fields, &shared), &json!({"layer": {"const": class}, "tied_to": derived::<String>()}))
    });
    json!({"anyOf": classes.chain([group]).collect::<Vec<_>>()})
}
