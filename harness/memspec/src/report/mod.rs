//! The result of a run as plain data, and its renderings. A renderer reads nothing but the [`Report`].

pub mod text;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    case::{Case, Step},
    fact::{Fact, Refusal},
    target::Answer,
    words::shortened,
};

/// The version of the JSON form.
pub const VERSION: u32 = 1;

/// The facts that a report keeps for each step. All are deterministic.
const RECORDED: [Fact; 11] = {
    use Fact::*;
    [
        Nbytes,
        StorageNbytes,
        Parameters,
        ParameterBytes,
        BufferBytes,
        FileBytes,
        Allocated,
        Reserved,
        PeakAllocated,
        PeakReserved,
        HostAllocated,
    ]
};

/// One broken step often breaks all that follow, so a case keeps only its first failures.
const MAX_FAILURES: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub target: String,
    pub summary: Summary,
    pub cases: Vec<CaseReport>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub unsupported: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseReport {
    pub name: String,
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    pub outcome: Outcome,
    /// Whether being unsupported is allowed.
    pub optional: bool,
    pub failures: Vec<Failure>,
    /// The first thing that the target could not do or tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<Unsupported>,
    /// Why the device's figures are approximate. Without it they are exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approximate: Option<String>,
    /// Whether every step ran.
    pub complete: bool,
    pub steps: Vec<StepReport>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub line: u32,
    /// Counted from 1. There is none before the first step or after the last.
    pub step: Option<usize>,
    /// The whole failure in one line, less its `reason`.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invariant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fact: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// What was found, less the nearest number that was expected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<i128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unsupported {
    pub line: u32,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepReport {
    pub line: u32,
    /// The operation and the names it acts on, such as `zeros x`.
    pub label: String,
    /// The equivalent line of PyTorch.
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Refusal>,
    /// The sizes of the step's tensor or module, and the memory in use after it.
    pub figures: BTreeMap<Fact, u64>,
}

impl Report {
    pub fn new(target: &str, cases: Vec<CaseReport>) -> Self {
        let count = |outcome| cases.iter().filter(|case| case.outcome == outcome).count();
        let summary = Summary {
            passed: count(Outcome::Passed),
            failed: count(Outcome::Failed),
            unsupported: count(Outcome::Unsupported),
        };
        Self { version: VERSION, target: target.into(), summary, cases }
    }

    /// Whether a gate should let the run through.
    pub fn holds(&self) -> bool {
        self.cases.iter().all(CaseReport::holds)
    }
}

impl CaseReport {
    pub(crate) fn new(case: &Case) -> Self {
        Self {
            name: case.name.clone(),
            file: case.file.to_string_lossy().into_owned(),
            line: case.line,
            about: case.about.clone(),
            outcome: Outcome::Passed,
            optional: case.optional,
            failures: Vec::new(),
            unsupported: None,
            approximate: None,
            complete: true,
            steps: Vec::with_capacity(case.steps.len()),
        }
    }

    pub fn holds(&self) -> bool {
        self.outcome == Outcome::Passed || (self.outcome == Outcome::Unsupported && self.optional)
    }

    /// The highest value that a recorded fact had after any step.
    pub fn highest(&self, fact: Fact) -> u64 {
        self.steps.iter().filter_map(|step| step.figures.get(&fact).copied()).max().unwrap_or(0)
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        self.outcome = Outcome::Failed;
        if self.failures.len() < MAX_FAILURES {
            self.failures.push(failure);
        }
    }

    pub(crate) fn unsupported(&mut self, line: u32, reason: &str) {
        self.unsupported.get_or_insert_with(|| Unsupported { line, reason: reason.into() });
        if self.outcome == Outcome::Passed {
            self.outcome = Outcome::Unsupported;
        }
    }
}

impl Failure {
    pub(crate) fn new(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    pub(crate) fn at(self, line: u32, step: Option<usize>) -> Self {
        Self { line, step, ..self }
    }
}

impl StepReport {
    pub(crate) fn new(Step { line, call, .. }: &Step, answer: &Answer) -> Self {
        let names = call.out.clone().unwrap_or_else(|| call.of.join(", "));
        Self {
            line: *line,
            label: format!("{} {}", call.operation.name(), shortened(&names, 80)).trim_end().into(),
            code: shortened(&call.to_string(), 2000).into(),
            error: answer.refusal.as_ref().map(|&(refusal, _)| refusal),
            figures: RECORDED.into_iter().filter_map(|fact| Some((fact, answer.facts.number(fact)?))).collect(),
        }
    }
}
