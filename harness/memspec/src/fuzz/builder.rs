//! Writes a case step by step, running each on the reference to learn what it may expect and what can come next.

use memspec_reference::DType;

use super::Dice;
use crate::{
    case::{Call, Case, Device, Expect, Expectation, Expected, Operation, Product, Step},
    fact::{Fact, Fact::*, Value},
    target::{Answer, Reference, Run, Target},
};

const COMPARED: [Fact; 25] = [
    Shape,
    Strides,
    Offset,
    Dtype,
    Contiguous,
    Nelement,
    Nbytes,
    StorageNbytes,
    BlockSize,
    BlockOffset,
    SegmentSize,
    Parameters,
    ParameterBytes,
    BufferBytes,
    Allocated,
    Reserved,
    Requested,
    Active,
    InactiveSplit,
    PeakAllocated,
    PeakReserved,
    DeviceAllocs,
    DeviceFrees,
    Retries,
    Ooms,
];

/// Values are compared up to this many elements.
const MAX_VALUES: i64 = 256;

pub(super) struct Builder {
    pub case: Case,
    /// Each step's `on_device`.
    places: Vec<bool>,
    run: Box<dyn Run>,
    /// The oldest first.
    live: Vec<Live>,
    /// Until then the device's facts are not asked for, so that a library with no device can agree in full.
    uses_device: bool,
    /// For the next name: the id of the move under way, plus the steps that it has made.
    pub next_id: u64,
}

/// A bound name. A module counts as a tensor of no dimensions.
#[derive(Clone)]
pub(super) struct Live {
    id: u64,
    pub name: String,
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub on_device: bool,
    pub storage: Option<u64>,
}

impl Live {
    pub fn nelement(&self) -> i64 {
        self.shape.iter().product()
    }
}

impl Builder {
    pub fn new(device: Device) -> Self {
        let run = Reference.start(&device).expect("the reference starts on any device");
        let case = Case {
            name: String::new(),
            file: "fuzz".into(),
            line: 0,
            about: None,
            device,
            optional: false,
            steps: vec![],
            unpacked: None,
        };
        Self { case, places: Vec::new(), run, live: Vec::new(), uses_device: false, next_id: 0 }
    }

    /// The same program less one step, whose input stands in for its result. Steps left without an input go too.
    pub fn without(&self, index: usize) -> Self {
        let (mut rebuilt, gone) = (Self::new(self.case.device.clone()), &self.case.steps[index].call);
        for (at, (step, &on_device)) in self.case.steps.iter().zip(&self.places).enumerate() {
            let mut call = step.call.clone();
            for name in call.of.iter_mut().filter(|name| at > index && gone.out.as_ref() == Some(name)) {
                name.clone_from(gone.of.first().unwrap_or(&String::new()));
            }
            if at != index && call.inputs().all(|name| rebuilt.live.iter().any(|live| live.name == *name)) {
                rebuilt.add(call, on_device);
            }
        }
        rebuilt
    }

    /// One of the names that suit, most often a recent one. Taking away any other leaves the choice as it is, so that
    /// shrinking can drop the moves that do not matter.
    pub fn pick(&self, dice: &mut Dice, suits: impl Fn(&Live) -> bool) -> Option<Live> {
        let (suitable, passes) = (self.live.iter().filter(|live| suits(live)), dice.sieve());
        suitable.clone().rfind(|live| passes(live.id)).or(suitable.clone().next()).cloned()
    }

    /// Adds a step, under a new name if it has a result. `on_device` says where that result, or else its input, is.
    pub fn step(&mut self, operation: Operation, of: &[&Live], on_device: bool) -> Option<Live> {
        let out = (operation.product() != Product::Nothing).then(|| format!("t{}", self.case.steps.len()));
        self.step_into(out, operation, of, on_device)
    }

    pub fn step_into(
        &mut self,
        out: Option<String>,
        operation: Operation,
        of: &[&Live],
        on_device: bool,
    ) -> Option<Live> {
        self.add(Call { out, of: of.iter().map(|live| live.name.clone()).collect(), operation }, on_device)
    }

    /// A step that the reference cannot answer is left out.
    fn add(&mut self, call: Call, on_device: bool) -> Option<Live> {
        let mut answer = self.run.step(&call, &[&COMPARED[..], &[HostAllocated]].concat()).ok()?;
        self.uses_device |= on_device || matches!(call.operation, Operation::Launch { .. } | Operation::EmptyCache);
        let error = answer.refusal.as_ref().map(|&(refusal, _)| refusal);
        let result = if error.is_none() { self.follow(&call, &mut answer, on_device) } else { None };

        let applies = |fact: &Fact| match fact {
            HostAllocated => true,
            Allocated | Reserved | Requested | Active | InactiveSplit | PeakAllocated | PeakReserved => {
                self.uses_device
            }
            DeviceAllocs | DeviceFrees | Retries | Ooms => self.uses_device,
            _ => error.is_none(),
        };
        let known = answer
            .facts
            .0
            .into_iter()
            .filter(|(fact, _)| applies(fact))
            .filter_map(|(fact, value)| Some((fact, value.ok()?)));
        let facts =
            known.map(|(fact, value)| Expectation { line: 0, fact, expected: Expected::Exactly(value) }).collect();
        self.places.push(on_device);
        self.case.steps.push(Step { line: 0, call, expect: Expect { error, facts } });
        result
    }

    /// Updates the names, and adds the facts that depend on them or on the result's size.
    fn follow(&mut self, call: &Call, answer: &mut Answer, on_device: bool) -> Option<Live> {
        let dropped = if matches!(call.operation, Operation::Del) { &call.of[..] } else { call.out.as_slice() };
        self.live.retain(|live| !dropped.contains(&live.name));
        self.next_id = self.next_id.wrapping_add(1);
        let subject = Live {
            id: self.next_id,
            name: call.subject()?.into(),
            shape: answer.facts.integers(Shape).unwrap_or_default().into(),
            dtype: answer.facts.dtype().unwrap_or(DType::DEFAULT),
            on_device,
            storage: answer.storage,
        };
        if subject.storage.is_some() {
            let sharers =
                self.live.iter().filter(|other| other.storage == subject.storage && other.name != subject.name);
            let mut names: Vec<_> = sharers.map(|other| other.name.clone()).collect();
            names.sort();
            answer.facts.0.insert(Shares, Ok(Value::Names(names)));
        }
        // A simulated device holds no values, and they may have passed through it.
        if subject.storage.is_some()
            && !self.uses_device
            && !subject.dtype.is_complex()
            && subject.nelement() <= MAX_VALUES
        {
            let look = Call { out: None, of: vec![subject.name.clone()], operation: Operation::Inspect };
            answer.facts.0.extend(self.run.step(&look, &[Values]).ok()?.facts.0);
        }
        self.live.extend(call.out.is_some().then(|| subject.clone()));
        Some(subject)
    }
}
