//! A disagreement, written out as a case that passes on the reference and fails on the target.

use memspec_reference::Release;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::{
    case::{Case, Expected, Operation, Step},
    fact::Value,
    report::CaseReport,
};

const BLOCK_INDENT: &str = "      ";

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: String,
    /// The text of the case file.
    pub case: String,
}

impl Finding {
    /// The case ends at the first step that failed, and keeps only the refusals and the facts that differ there.
    pub(super) fn new(name: String, target: &str, case: &Case, report: &CaseReport) -> Self {
        let last = report.failures.first().and_then(|failure| failure.step);
        let failures: Vec<_> = report.failures.iter().filter(|failure| failure.step == last).collect();
        let messages: Vec<_> = failures.iter().map(|failure| failure.explained()).collect();
        let about = format!("The expectations are the reference's. On {target}, {}", messages.join("; "));
        let mut text = format!("name: {name}\nabout: {}\n", flow(&about.into()));

        if let Some(release) = case.device.release.filter(|&release| release != Release::default()) {
            text += &format!("pytorch: {release}\n");
        }
        let conf = case.device.alloc_conf.as_ref().map(|conf| ("alloc_conf".into(), json!(conf.text)));
        let device: Map<_, _> =
            case.device.capacity.map(|bytes| ("capacity".into(), json!(bytes))).into_iter().chain(conf).collect();
        if !device.is_empty() {
            text += &format!("device: {}\n", flow(&device.into()));
        }
        text += "steps:\n";
        let mut indent = String::from("  ");
        for (step, number) in case.steps.iter().zip(1..=last.unwrap_or(usize::MAX)) {
            let (name, mut call) =
                (step.call.operation.name(), step.call.to_json().expect("generated integers have 64 bits"));
            if let [only] = &step.call.of[..] {
                call[name]["of"] = json!(only);
            }
            match step.call.operation {
                // A block cannot be empty.
                Operation::End if text.ends_with("steps:\n") => text += &format!("{indent}- inspect\n"),
                Operation::End => {}
                _ if step.call.operation.opens_block() => {
                    text += &format!("{indent}- {name}:\n");
                    for (key, value) in call[name].as_object().into_iter().flatten() {
                        text += &format!("{indent}    {key}: {}\n", flow(value));
                    }
                    text += &format!("{indent}    steps:\n");
                    indent += BLOCK_INDENT;
                    continue;
                }
                _ => text += &format!("{indent}- {name}: {}\n", flow(&call[name])),
            }
            if let Operation::End = step.call.operation {
                indent.truncate(indent.len() - BLOCK_INDENT.len());
            }
            let differs = |fact: &str| {
                Some(number) == last && failures.iter().any(|failure| failure.fact.as_deref() == Some(fact))
            };
            let expect = expectations(step, differs);
            if !expect.is_empty() {
                text += &format!("{indent}  expect: {}\n", flow(&expect.into()));
            }
        }
        Self { name, case: text }
    }
}

fn expectations(step: &Step, keep: impl Fn(&str) -> bool) -> Map<String, Json> {
    let facts = step.expect.facts.iter().filter_map(|expectation| {
        let Expected::Exactly(value) = &expectation.expected else { return None };
        let value = match value {
            Value::Number(number) => json!(number),
            Value::Flag(flag) => json!(flag),
            Value::Dtype(dtype) => json!(dtype),
            Value::Integers(integers) => json!(integers),
            Value::Names(names) => json!(names),
            Value::Numbers(numbers) => json!(numbers),
        };
        Some((expectation.fact.to_string(), value)).filter(|(fact, _)| keep(fact))
    });
    step.expect.error.map(|error| ("error".into(), json!(error))).into_iter().chain(facts).collect()
}

/// YAML's flow style, which serde_yaml does not write. It is JSON, less the quotes around plain words.
fn flow(value: &Json) -> String {
    let is_word = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match value {
        Json::String(text) if is_word(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Json::Object(members) => {
            format!(
                "{{{}}}",
                members.iter().map(|(key, value)| format!("{key}: {}", flow(value))).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.to_string(),
    }
}
