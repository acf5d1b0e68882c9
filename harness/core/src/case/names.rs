//! Checks, before anything runs, that each name is bound where it is used and that each fact has something to describe.

use std::collections::{BTreeMap, BTreeSet};

use memspec_reference::nn;

use super::{Call, Expected, Operation, Product, Step};
use crate::{
    fact::{About, Value},
    units::parse_integer,
    words,
    yaml::{Error, Result},
};

pub(super) fn check(steps: &[Step]) -> Result<()> {
    let mut scope = Scope::default();
    for step in steps {
        scope.check_call(&step.call).map_err(|message| Error::at(step.line, message))?;
        if step.expect.error.is_none() {
            scope.apply(&step.call).map_err(|message| Error::at(step.line, message))?;
        }
        scope.check_facts(step)?;
        scope.labels.extend(step.labels.iter().map(String::as_str));
    }
    Ok(())
}

type Checked<T = ()> = std::result::Result<T, String>;

#[derive(Default)]
struct Scope<'a> {
    live: BTreeMap<&'a str, About>,
    deleted: BTreeSet<&'a str>,
    labels: BTreeSet<&'a str>,
}

impl<'a> Scope<'a> {
    fn look_up(&self, name: &str) -> Checked<About> {
        self.live.get(name).copied().ok_or_else(|| match self.deleted.contains(name) {
            true => format!("`{name}` has been deleted"),
            false => words::unknown("name", name, self.live.keys()),
        })
    }

    fn check_call(&self, call: &Call) -> Checked {
        let (word, (arity, product)) = (call.operation.name(), call.operation.signature());
        match call.of.len() {
            count if arity.contains(&count) => {}
            0 => return Err(format!("`{word}` needs `of`")),
            _ if *arity.end() == 0 => return Err(format!("`{word}` takes no `of`; give its arguments as a map")),
            _ if *arity.start() > 1 => {
                return Err(format!("`{word}` takes {} names as `of`: the indices, then the values", arity.start()));
            }
            _ => return Err(format!("`{word}` takes one name as `of`")),
        }
        if call.out.is_some() && product == Product::Nothing {
            return Err(format!("`{word}` has no result to name with `out`"));
        }
        if let Some(out) = call.out.as_ref().filter(|out| parse_integer(out).is_ok()) {
            return Err(format!("`{out}` cannot be a name, because it reads as a number"));
        }
        for (nth, name) in call.inputs().enumerate() {
            let (about, wanted) = (self.look_up(name)?, takes(&call.operation, nth));
            if !wanted.contains(&about) {
                return Err(format!("`{word}` needs {}, and `{name}` is {}", one(wanted[0]), one(about)));
            }
        }
        match &call.operation {
            Operation::Module { layers, .. } => check_ties(layers),
            Operation::ActivationCheckpoint { steps } => self.check_function(call, steps),
            _ => Ok(()),
        }
    }

    fn check_function(&self, call: &Call, steps: &[Call]) -> Checked {
        let arguments = call.of.iter().map(|name| (name.as_str(), self.live[name.as_str()]));
        let mut function = Scope { live: arguments.collect(), ..Scope::default() };
        steps.iter().try_for_each(|step| function.check_call(step).and_then(|()| function.apply(step)))?;
        match call.out.as_ref().filter(|&out| steps.iter().any(|step| step.out.as_ref() == Some(out))) {
            Some(out) if function.look_up(out)? == About::Tensor => Ok(()),
            _ => Err("`out` must name a tensor that one of the checkpoint's steps makes".into()),
        }
    }

    fn apply(&mut self, call: &'a Call) -> Checked {
        if matches!(call.operation, Operation::Del) {
            for name in &call.of {
                self.look_up(name)?;
                self.live.remove(name.as_str());
                self.deleted.insert(name);
            }
        }
        match (&call.out, call.operation.product()) {
            (None, _) | (_, Product::Figures(_)) => {}
            (Some(out), product) => _ = self.live.insert(out, product.about()),
        }
        Ok(())
    }

    fn check_facts(&self, Step { call, expect, .. }: &Step) -> Result<()> {
        let subject = match (call.operation.product(), call.subject()) {
            (Product::Figures(about), _) => Ok(about),
            _ if expect.error.is_some() && call.out.is_some() => Err("a step that fails has no result"),
            (_, name) => {
                name.and_then(|name| self.live.get(name).copied()).ok_or("the step has no `out` or single `of`")
            }
        };
        for expectation in &expect.facts {
            let (fact, about) = (expectation.fact, expectation.fact.about());
            let refuse = |message: String| Error::at(expectation.line, message);
            match subject {
                _ if about.contains(&About::Machine) => {}
                Ok(subject) if about.contains(&subject) => {}
                Ok(subject) => return Err(refuse(format!("`{fact}` describes a {}, not {}", about[0], one(subject)))),
                Err(why) => return Err(refuse(format!("`{fact}` describes a {}, but {why}", about[0]))),
            }
            match &expectation.expected {
                Expected::Exactly(Value::Names(names)) => {
                    names.iter().try_for_each(|name| self.look_up(name).map(drop)).map_err(refuse)?
                }
                Expected::Changed(change) if !self.labels.contains(change.since.as_str()) => {
                    return Err(refuse(format!("no earlier step has `as: {}`", change.since)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// What an operation's `nth` input may be.
fn takes(operation: &Operation, nth: usize) -> &'static [About] {
    use Operation::*;
    match operation {
        Del | Inspect | Eval | ZeroGrad => &[About::Tensor, About::Module, About::Optimizer],
        Sgd { .. } | Adamw { .. } | ActivationCheckpoint { .. } => &[About::Tensor, About::Module],
        Forward { .. } if nth == 1 => &[About::Module],
        Step => &[About::Optimizer],
        _ => &[About::Tensor],
    }
}

fn one(about: About) -> String {
    format!("{} {about}", if about == About::Optimizer { "an" } else { "a" })
}

fn check_ties(entries: &[nn::Entry]) -> Checked {
    let mut all: Vec<_> = entries.iter().collect();
    let mut next = 0;
    while let Some(&entry) = all.get(next) {
        all.extend(&entry.layers);
        next += 1;
    }
    let names: BTreeSet<_> =
        all.iter().filter(|entry| entry.layer.is_some()).filter_map(|entry| entry.name.as_ref()).collect();
    match all.iter().filter_map(|entry| entry.tied_to.as_ref()).find(|name| !names.contains(name)) {
        Some(name) => Err(words::unknown("layer name", name, names)),
        None => Ok(()),
    }
}
