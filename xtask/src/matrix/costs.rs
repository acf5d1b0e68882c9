//! The memory that each of a library's differences costs, against PyTorch.

use std::collections::BTreeMap;

use memspec::{
    fact::{Fact, Type},
    report::{CaseReport, Outcome, Report},
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Cost {
    /// The most by which one case exceeds PyTorch.
    pub bytes: u64,
    /// The cases that exceed it.
    pub cases: usize,
    pub smallest: Example,
}

/// A case, as far as its first failure.
#[derive(Serialize, Deserialize)]
pub struct Example {
    pub name: String,
    pub file: String,
    pub line: u32,
    pub steps: usize,
    pub bytes: u64,
}

/// By the reason of the known difference. A failure at the exact level may be no more than another layout, so it has none.
pub fn of(report: &Report, pytorch: &Report) -> BTreeMap<String, Cost> {
    let is_ranked = !report.level.is_exact() && report.target != "torch";
    let mut examples = BTreeMap::<String, Vec<_>>::new();
    for (case, pytorch) in report.cases.iter().zip(&pytorch.cases).filter(|_| is_ranked) {
        if let (Outcome::Failed, Some(why), bytes @ 1..) = (case.outcome, &case.known, excess(case, pytorch)) {
            let last = case.failures[0].step.unwrap_or(case.steps.len());
            let steps = case.listed_steps().filter(|&(number, _)| number <= last).count();
            let example = Example { name: case.name.clone(), file: case.file.clone(), line: case.line, steps, bytes };
            examples.entry(why.clone()).or_default().push(example);
        }
    }
    let cost = |examples: Vec<Example>| {
        let (bytes, cases) = (examples.iter().map(|it| it.bytes).max()?, examples.len());
        let smallest = examples.into_iter().min_by_key(|it| (it.steps, std::cmp::Reverse(it.bytes)))?;
        Some(Cost { bytes, cases, smallest })
    };
    examples.into_iter().filter_map(|(why, examples)| Some((why, cost(examples)?))).collect()
}

/// By a figure that the case expects, or else by the host's bytes after any step. The device's are each pool's to round.
fn excess(case: &CaseReport, pytorch: &CaseReport) -> u64 {
    // What differs before a refusal has another cause, and the adapter's own ways are not the library's to mend.
    let is_refusal = case.failures.first().is_some_and(|failure| failure.fact.as_deref() == Some("error"));
    if is_refusal || case.known.as_ref().is_some_and(|why| why.starts_with("The adapter")) {
        return 0;
    }
    let is_memory = |name: &String| {
        name.parse().is_ok_and(|fact: Fact| {
            fact.value_type() == Type::Bytes && !matches!(fact, Fact::ElementSize | Fact::Alignment)
        })
    };
    let expected = case.failures.iter().filter(|it| it.fact.as_ref().is_some_and(is_memory));
    let expected = expected.filter_map(|failure| u64::try_from(failure.difference?).ok());
    let steps = case.steps.iter().zip(&pytorch.steps).take_while(|(own, pytorch)| own.error == pytorch.error);
    let held = steps.filter_map(|(own, pytorch)| {
        own.figures.get(&Fact::HostAllocated)?.checked_sub(*pytorch.figures.get(&Fact::HostAllocated)?)
    });
    expected.chain(held).max().unwrap_or(0)
}
