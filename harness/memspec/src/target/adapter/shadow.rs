//! Keeps an adapter from being believed on a question that has no answer.
//!
//! A library reads uninitialised memory as readily as any other, and it often holds zeros. So the reference follows each
//! case beside the adapter, to say where values are undefined. None of its figures is used.

use crate::{
    case::{Call, Device},
    fact::{Fact, Facts, Gap},
    target::{Answer, Reference, Run, Target},
};

/// Empty once the two have parted, since the reference's names then mean something else.
pub(super) struct Shadow(Option<Box<dyn Run>>);

impl Shadow {
    pub fn start(device: &Device) -> Self {
        Self(Reference.start(device).ok())
    }

    /// For a step that the adapter takes alone.
    pub fn part(&mut self) {
        self.0 = None;
    }

    /// `ask` has the adapter carry out the step, and is given the facts that can be asked for.
    pub fn step(
        &mut self,
        call: &Call,
        wanted: &[Fact],
        ask: impl FnOnce(&[Fact]) -> Result<Answer, Gap>,
    ) -> Result<Answer, Gap> {
        let doubtful = if wanted.contains(&Fact::Values) { &[Fact::Values][..] } else { &[] };
        let (refused, Facts(mut faults)) = match self.0.as_mut().map(|run| run.step(call, doubtful)) {
            Some(Ok(answer)) => (Some(answer.refusal.is_some()), answer.facts),
            Some(Err(fault @ Gap::Fault(_))) => return Err(fault),
            _ => (None, Facts::default()),
        };
        faults.retain(|_, found| matches!(found, Err(Gap::Fault(_))));
        let answerable: Vec<_> = wanted.iter().copied().filter(|fact| !faults.contains_key(fact)).collect();
        let answer = ask(&answerable);
        if answer.as_ref().ok().map(|answer| answer.refusal.is_some()) != refused {
            self.part();
        }
        let mut answer = answer?;
        answer.facts.0.extend(faults);
        Ok(answer)
    }
}
