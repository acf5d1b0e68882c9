//! What each step of a case asks of a target, at a level.
//!
//! At the observable level the reference goes through the case, to tell which expectations say what PyTorch does. Of those,
//! a library may choose other layouts and pools, and may take less memory. Any other is the author's own, and is held as written.

use std::{borrow::Cow, collections::BTreeMap};

use memspec_reference::{Error, Location, allocator::SimulatedDevice};

use super::compare;
use crate::{
    case::{Call, Case, Expectation, Expected, Step},
    fact::{About, Fact, Refusal, Value},
    level::Level,
    target::Interpreter,
};

/// The figures of which less is better.
const COSTS: [Fact; 6] = [
    Fact::StorageNbytes,
    Fact::Requested,
    Fact::Allocated,
    Fact::PeakAllocated,
    Fact::HostAllocated,
    Fact::PeakHostAllocated,
];

/// The reference's figures after each labelled step.
type Earlier<'a> = BTreeMap<(&'a str, Fact), Value>;

pub(super) struct Terms<'a> {
    pub call: Cow<'a, Call>,
    pub error: Option<Refusal>,
    /// Whether the target may carry the step out or refuse it. Its result is dropped, so the names stay as the case has them.
    pub either_way: bool,
    pub facts: Vec<Term<'a>>,
    /// The figure that has to include the storage of the step's result, where that is known.
    pub counted_in: Option<Fact>,
    level: Level,
}

pub(super) struct Term<'a> {
    pub expectation: Cow<'a, Expectation>,
    pub hold: Hold,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    AsWritten,
    /// The target may take less memory, or share more.
    OrLeaner,
    /// It is not asked.
    Excused,
}

impl<'a> Terms<'a> {
    /// Each step with its terms, which are worked out as they are needed.
    pub fn of(case: &'a Case, level: Level) -> impl Iterator<Item = (&'a Step, Self)> {
        let mut pytorch = (!level.is_exact()).then(|| Interpreter::new(&case.device, SimulatedDevice::new));
        let mut earlier = Earlier::new();
        case.steps.iter().map(move |step| match level {
            Level::Observable if step.call.operation.runs_on_target() => {
                (step, Self::observable(step, &mut pytorch, &mut earlier))
            }
            _ => (step, Self::exact(step)),
        })
    }

    pub fn exact(Step { call, expect, .. }: &'a Step) -> Self {
        let facts = expect.facts.iter().map(|expectation| Term::of(expectation, Hold::AsWritten)).collect();
        let (call, level) = (Cow::Borrowed(call), Level::Exact);
        Self { call, error: expect.error, either_way: false, facts, counted_in: None, level }
    }

    /// Whether a target could fail them, invariants apart.
    pub fn ask_something(&self) -> bool {
        self.asked().next().is_some() || (self.error.is_some() && !self.either_way)
    }

    /// The input that the result replaces. PyTorch keeps it until the result is made, and a refusal must leave it as it was.
    pub fn given_up(&self) -> Option<&str> {
        let out = self.call.out.as_ref().filter(|_| !self.level.is_exact() && self.error.is_none())?;
        self.call.inputs().any(|input| input == out).then_some(out)
    }

    pub fn asked(&self) -> impl Iterator<Item = Fact> {
        self.facts.iter().filter(|term| term.hold != Hold::Excused).map(|term| term.expectation.fact)
    }

    /// `pytorch` is emptied once the reference cannot follow the case.
    fn observable(
        Step { call, expect, labels, .. }: &'a Step,
        pytorch: &mut Option<Interpreter>,
        earlier: &mut Earlier<'a>,
    ) -> Self {
        let error = pytorch.as_mut().and_then(|pytorch| pytorch.attempt(call).err());
        let is_pytorchs_refusal = match (expect.error, &error) {
            (Some(Refusal::OutOfMemory), Some(Error::OutOfMemory(_))) => true,
            (Some(Refusal::Invalid), Some(Error::Layout(_))) => true,
            // The reference has lost the case, and cannot say that PyTorch would have room.
            (Some(Refusal::OutOfMemory), _) => pytorch.is_none(),
            _ => false,
        };
        if error.is_some() != expect.error.is_some() {
            *pytorch = None;
        }
        let call =
            if is_pytorchs_refusal { Cow::Owned(Call { out: None, ..call.clone() }) } else { Cow::Borrowed(call) };
        let term = |expectation: &'a Expectation| match expectation.fact.about() {
            about if is_pytorchs_refusal && about != [About::Machine] => Term::of(expectation, Hold::Excused),
            _ => Term::observable(expectation, |fact| pytorch.as_ref()?.value(fact, &call), earlier),
        };
        let mut facts: Vec<_> = expect.facts.iter().map(term).collect();
        facts.dedup_by(|a, b| {
            a.expectation.fact == b.expectation.fact && a.expectation.expected == b.expectation.expected
        });
        for label in labels {
            earlier.extend(
                Fact::ALL
                    .iter()
                    .copied()
                    .filter(|fact| fact.about() == [About::Machine])
                    .filter_map(|fact| Some(((&**label, fact), pytorch.as_ref()?.value(fact, &call)?))),
            );
        }
        let counted_in = match call.out.as_ref().and_then(|out| pytorch.as_ref()?.location(out)) {
            Some(Location::Cpu) => Some(Fact::HostAllocated),
            Some(Location::Cuda) => Some(Fact::Requested),
            _ => None,
        };
        Self { call, error: expect.error, either_way: is_pytorchs_refusal, facts, counted_in, level: Level::Observable }
    }
}

impl<'a> Term<'a> {
    fn of(expectation: &'a Expectation, hold: Hold) -> Self {
        Self { expectation: Cow::Borrowed(expectation), hold }
    }

    /// Cases state lifetime on the device by `allocated`, so that is kept, less PyTorch's rounding.
    fn at_most_pytorchs(expectation: &Expectation, pytorch: impl Fn(Fact) -> Option<Value>) -> Self {
        let fact = if expectation.fact == Fact::Allocated { Fact::Requested } else { expectation.fact };
        let expected = pytorch(fact).map_or(expectation.expected.clone(), Expected::Exactly);
        Self { expectation: Cow::Owned(Expectation { fact, expected, ..*expectation }), hold: Hold::OrLeaner }
    }

    /// `pytorch` gives the reference's facts after the step.
    fn observable(expectation: &'a Expectation, pytorch: impl Fn(Fact) -> Option<Value>, earlier: &Earlier) -> Self {
        let Expectation { fact, ref expected, .. } = *expectation;
        let figure = |fact| if let Value::Number(number) = pytorch(fact)? { Some(number) } else { None };
        let is_held = Level::Observable.holds(fact);
        let is_own = match expected {
            Expected::Changed(change) => match (earlier.get(&(&change.since, fact)), figure(fact)) {
                (Some(&Value::Number(from)), Some(to))
                    if change.min == change.max && compare::change(fact, change, from, to).is_none() =>
                {
                    return match COSTS.contains(&fact) {
                        // A library that took less has less to give back, so it is held to what PyTorch has left.
                        true if to < from => Self::at_most_pytorchs(expectation, pytorch),
                        true => Self::of(expectation, Hold::OrLeaner),
                        false => Self::of(expectation, Hold::Excused),
                    };
                }
                _ => true,
            },
            // A range of the memory in use is a budget, whatever PyTorch takes.
            Expected::Within { .. } if is_held || fact.about() == [About::Machine] => true,
            _ if is_held && !COSTS.contains(&fact) => fact != Fact::Shares,
            _ => pytorch(fact).is_some_and(|value| !compare::meets(expected, &value)),
        };
        let hold = match (fact, figure(fact)) {
            _ if is_own => Hold::AsWritten,
            // Nothing can be read, written or kept alive through a storage of no bytes.
            (Fact::Shares, _) if figure(Fact::StorageNbytes) == Some(0) => Hold::Excused,
            (Fact::Shares, _) => Hold::OrLeaner,
            // When a block that another stream has used comes back is up to the pool.
            (Fact::Allocated | Fact::Requested, _) if figure(Fact::Active) > figure(Fact::Allocated) => Hold::Excused,
            (Fact::Allocated, Some(_)) => return Self::at_most_pytorchs(expectation, pytorch),
            (_, Some(_)) if COSTS.contains(&fact) => Hold::OrLeaner,
            _ if is_held || matches!(fact, Fact::Allocated | Fact::PeakAllocated) => Hold::AsWritten,
            _ => Hold::Excused,
        };
        Self::of(expectation, hold)
    }
}
