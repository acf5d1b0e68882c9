//! candle as a memspec target, and a model for other adapters. This file is the protocol; the other two are candle.

mod facts;
mod steps;

use std::{
    collections::HashMap,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::Result;
use candle_core::Tensor;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use steps::{Arguments, Failure};

type Names = HashMap<String, Tensor>;

#[derive(Deserialize)]
struct Request {
    start: Option<Value>,
    locate: Option<Value>,
    step: Option<HashMap<String, Value>>,
    #[serde(default)]
    facts: Vec<String>,
}

fn main() -> Result<()> {
    let (facts, operations) = (facts::NAMES, steps::OPERATIONS);
    println!(
        "{}",
        json!({"protocol": 1, "name": "candle", "version": "0.11.1", "facts": facts, "operations": operations})
    );

    let mut names = Names::new();
    for line in io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let reply = if let Some((operation, arguments)) = request.step.into_iter().flatten().next() {
            // A panic is neither a refusal nor a pass.
            catch_unwind(AssertUnwindSafe(|| step(&mut names, &operation, arguments, request.facts)))
                .unwrap_or_else(|_| json!({"unsupported": "candle panics"}))
        } else if request.start.is_some() {
            names.clear();
            json!({})
        } else if request.locate.is_some() {
            json!({"pid": std::process::id()})
        } else {
            json!({"unsupported": "the request is unknown"})
        };
        println!("{reply}");
    }
    Ok(())
}

fn step(names: &mut Names, operation: &str, arguments: Value, wanted: Vec<String>) -> Value {
    let Ok(arguments) = Arguments::deserialize(arguments) else {
        return json!({"unsupported": "an argument does not fit candle's types"});
    };
    let mut reply = match steps::carry_out(names, operation, &arguments) {
        Ok(result) => {
            names.extend(arguments.out.clone().zip(result));
            json!({})
        }
        Err(Failure::Refused(why)) => json!({"error": "invalid", "message": why}),
        Err(Failure::Unsupported(why)) => return json!({"unsupported": why}),
    };
    let subject = arguments.out.as_ref().or(arguments.of.first()).and_then(|name| names.get(name));
    let answer = |fact: String| {
        let value = facts::find(&fact, subject, names);
        (fact, value)
    };
    reply["facts"] = wanted.into_iter().map(answer).collect::<Map<_, _>>().into();
    reply["storage"] = json!(subject.map(facts::storage_id));
    reply
}
