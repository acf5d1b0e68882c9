//! Sends each step where it belongs: those that read or run files to the harness, whatever the target, and the rest to the target.

use crate::{
    case::{Call, Case, Operation},
    fact::{Fact, Gap},
    replay,
    run::{self, Host},
    size,
    suite::with_file,
    target::{Answer, Run, Target},
};

pub(super) struct Dispatch<'a> {
    case: &'a Case,
    target: &'a dyn Target,
    host: &'a Host,
    /// Started by the first step that needs it.
    run: Option<Box<dyn Run + 'a>>,
}

impl<'a> Dispatch<'a> {
    pub fn new(case: &'a Case, target: &'a dyn Target, host: &'a Host) -> Self {
        Self { case, target, host, run: None }
    }
}

impl Run for Dispatch<'_> {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        match (&call.operation, &mut self.run) {
            (Operation::Checkpoint { path }, _) => with_file(self.case, path, size::answer),
            (Operation::Replay { path }, _) => {
                with_file(self.case, path, |file| replay::answer(file, &self.case.device))
            }
            (Operation::Script(script), _) => {
                with_file(self.case, &script.path, |file| run::answer(script, file, &self.case.device, self.host))
            }
            (_, Some(run)) => run.step(call, wanted),
            (_, unstarted) => unstarted.insert(self.target.start(&self.case.device)?).step(call, wanted),
        }
    }
}
