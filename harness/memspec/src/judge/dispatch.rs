//! Sends each step where it belongs: those that read files to the harness, whatever the target, and the rest to the target.

use std::path::Path;

use crate::{
    case::{Call, Case, Operation},
    fact::{Fact, Gap},
    replay, size,
    target::{Answer, Run, Target},
};

pub(super) struct Dispatch<'a> {
    case: &'a Case,
    target: &'a dyn Target,
    /// Started by the first step that needs it.
    run: Option<Box<dyn Run + 'a>>,
}

impl<'a> Dispatch<'a> {
    pub fn new(case: &'a Case, target: &'a dyn Target) -> Self {
        Self { case, target, run: None }
    }
}

impl Run for Dispatch<'_> {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let beside_case = |path| self.case.file.parent().unwrap_or(Path::new("")).join(path);
        match (&call.operation, &mut self.run) {
            (Operation::Checkpoint { path }, _) => size::answer(&beside_case(path)),
            (Operation::Replay { path }, _) => replay::answer(&beside_case(path), &self.case.device),
            (Operation::Script { .. }, _) => Err(Gap::Unsupported("`script` steps are not supported".into())),
            (_, Some(run)) => run.step(call, wanted),
            (_, unstarted) => unstarted.insert(self.target.start(&self.case.device)?).step(call, wanted),
        }
    }
}
