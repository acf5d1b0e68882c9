//! What each step of a case asks of a target, at a level.
//!
//! A case says what PyTorch does. Some of that follows only from PyTorch's layouts and pools, which a library may choose
//! otherwise. The reference goes through the case to tell which part that is, and the observable level asks for the rest.

use std::borrow::Cow;

use memspec_reference::{Error, allocator::SimulatedDevice};

use crate::{
    case::{Call, Case, Expect, Expectation, Expected, Step},
    fact::{About, Fact, Refusal, Value},
    level::Level,
    target::Interpreter,
};

pub(super) struct Terms<'a> {
    pub call: Cow<'a, Call>,
    pub expect: Cow<'a, Expect>,
    /// Whether the target may carry the step out or refuse it. Its result is dropped, so the names stay as the case has them.
    pub either_way: bool,
}

impl<'a> Terms<'a> {
    pub fn of(case: &'a Case, level: Level) -> Vec<Self> {
        match level {
            Level::Exact => case.steps.iter().map(Self::exact).collect(),
            Level::Observable => {
                let mut pytorch = Some(Interpreter::new(&case.device, SimulatedDevice::new));
                case.steps.iter().map(|step| Self::observable(step, &mut pytorch)).collect()
            }
        }
    }

    pub fn exact(step: &'a Step) -> Self {
        Self { call: Cow::Borrowed(&step.call), expect: Cow::Borrowed(&step.expect), either_way: false }
    }

    /// Whether a target could fail them, invariants apart.
    pub fn ask_something(&self) -> bool {
        !self.expect.facts.is_empty() || (self.expect.error.is_some() && !self.either_way)
    }

    /// `pytorch` is emptied once the reference cannot follow the case.
    fn observable(step: &'a Step, pytorch: &mut Option<Interpreter>) -> Self {
        let Step { call, expect, .. } = step;
        if !call.operation.runs_on_target() {
            return Self::exact(step);
        }
        let error = pytorch.as_mut().and_then(|pytorch| pytorch.attempt(call).err());
        if error.is_some() != expect.error.is_some() {
            *pytorch = None;
        }
        let either_way = match expect.error {
            Some(Refusal::OutOfMemory) => true,
            Some(Refusal::Invalid) => matches!(error, Some(Error::Layout(_))),
            None => false,
        };
        let call = if either_way { Cow::Owned(Call { out: None, ..call.clone() }) } else { Cow::Borrowed(call) };
        let facts = expect.facts.iter().filter(|kept| !either_way || kept.fact.about().contains(&About::Machine));
        let figure = |fact| pytorch.as_ref()?.figure(fact, &call);
        let mut facts: Vec<_> = facts.filter_map(|expectation| observable_part(expectation, figure)).collect();
        facts.dedup_by(|a, b| a.fact == b.fact && a.expected == b.expected);
        Self { call, expect: Cow::Owned(Expect { error: expect.error, facts }), either_way }
    }
}

/// `figure` gives the reference's figures after the step.
fn observable_part(expectation: &Expectation, figure: impl Fn(Fact) -> Option<u64>) -> Option<Expectation> {
    match expectation.fact {
        // Nothing can be read, written or kept alive through a storage of no bytes.
        Fact::Shares if figure(Fact::StorageNbytes) == Some(0) => None,
        // When a block that another stream has used comes back is up to the pool.
        Fact::Allocated | Fact::Requested if figure(Fact::Active) > figure(Fact::Allocated) => None,
        // Cases state lifetime on the device by this figure, so it is kept, less PyTorch's rounding where that is known.
        Fact::Allocated => Some(match figure(Fact::Allocated).zip(figure(Fact::Requested)) {
            Some((allocated, requested)) => {
                let expected = less(&expectation.expected, allocated - requested);
                Expectation { fact: Fact::Requested, expected, ..*expectation }
            }
            None => expectation.clone(),
        }),
        fact => Level::Observable.holds(fact).then(|| expectation.clone()),
    }
}

fn less(expected: &Expected, rounding: u64) -> Expected {
    let less = |bytes: u64| bytes.saturating_sub(rounding);
    match *expected {
        Expected::Exactly(Value::Number(bytes)) => Expected::Exactly(Value::Number(less(bytes))),
        Expected::Within { min, max } => Expected::Within { min: min.map(less), max: max.map(less) },
        Expected::Exactly(_) => expected.clone(),
    }
}
