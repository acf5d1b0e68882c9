//! candle as a memspec target, and a model for other adapters. This file is the protocol and the names; the others are candle.

#[path = "../../dims.rs"]
mod dims;
mod facts;
#[path = "../../heap.rs"]
mod heap;
mod steps;
mod storages;
mod training;

use std::{
    collections::HashMap,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use anyhow::Result;
use candle_core::{Tensor, Var};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use steps::{Arguments, Failure, lacks};
use storages::Storages;
use training::Training;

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
    let (facts, operations) = (facts::NAMES, [steps::OPERATIONS, training::OPERATIONS].concat());
    training::warm_up()?;
    println!(
        "{}",
        json!({"protocol": 1, "name": "candle", "version": "0.11.1", "facts": facts, "operations": operations})
    );

    let mut machine = Machine::default();
    for line in io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let reply = if let Some((operation, arguments)) = request.step.into_iter().flatten().next() {
            // A panic is neither a refusal nor a pass.
            catch_unwind(AssertUnwindSafe(|| machine.step(&operation, arguments, request.facts)))
                .unwrap_or_else(|_| json!({"unsupported": "candle panics"}))
        } else if request.start.is_some() {
            machine = Machine::default();
            heap::forget();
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

#[derive(Default)]
struct Machine {
    names: Names,
    training: Training,
    storages: Storages,
}

impl Machine {
    fn step(&mut self, operation: &str, arguments: Value, wanted: Vec<String>) -> Value {
        let Ok(arguments) = Arguments::deserialize(arguments) else {
            return json!({"unsupported": "an argument does not fit candle's types"});
        };
        let mut reply = match self.carry_out(operation, &arguments) {
            Ok(result) => {
                self.storages.count(self.names.values().chain(&result));
                self.names.extend(arguments.out.clone().zip(result));
                json!({})
            }
            Err(Failure::Refused(why)) => json!({"error": "invalid", "message": why}),
            Err(Failure::Unsupported(why)) => return json!({"unsupported": why}),
        };
        self.training.drop_gradients(&self.names);
        self.storages.count(self.names.values());
        let subject = arguments.out.as_ref().or(arguments.of.first()).and_then(|name| self.names.get(name));
        let answer = |fact: String| {
            let value = facts::find(&fact, subject, &self.storages);
            (fact, value)
        };
        reply["facts"] = wanted.into_iter().map(answer).collect::<Map<_, _>>().into();
        reply["storage"] = json!(subject.map(|x| self.storages.number(x)));
        reply
    }

    fn carry_out(&mut self, operation: &str, a: &Arguments) -> Result<Option<Tensor>, Failure> {
        match operation {
            "inspect" => {}
            "reset_peaks" => self.storages.peak = 0,
            "del" => {
                a.of.iter().for_each(|name| drop((self.names.remove(name), self.training.optimizers.remove(name))))
            }
            "requires_grad_" => self.make_variable(&a.of[0], a.requires_grad.unwrap_or(true))?,
            _ if training::OPERATIONS.contains(&operation) => {
                return heap::watch(|| self.training.carry_out(&self.names, operation, a));
            }
            _ => return heap::watch(|| steps::carry_out(&self.names, operation, a)).map(Some),
        }
        Ok(None)
    }

    /// A user makes it one from the start. Here it is copied, which no other name may notice.
    fn make_variable(&mut self, name: &str, is_wanted: bool) -> Result<(), Failure> {
        let x = &self.names[name];
        let sharers = self.names.values().filter(|other| self.storages.number(other) == self.storages.number(x));
        if !is_wanted
            || sharers.count() > 1
            || x.track_op()
            || storages::data(x).1 != x.elem_count() * x.dtype().size_in_bytes()
        {
            return Err(lacks("way to change whether a tensor in use needs a gradient"));
        }
        let variable = heap::watch(|| Var::from_tensor(x))?.into_inner();
        self.storages.pass_on(x, &variable);
        self.names.insert(name.into(), variable);
        Ok(())
    }
}
