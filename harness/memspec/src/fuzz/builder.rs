//! Writes a case step by step, running each on the reference to learn what it may expect and what can come next.

use memspec_reference::{DType, Location};

use super::{Dice, Subject};
use crate::{
    case::{Call, Case, Device, Expect, Expectation, Expected, Operation, Product, Step},
    fact::{About, Fact, Fact::*, Value},
    target::{Answer, Reference, Run, Target},
};

const OF_SUBJECT: [Fact; 16] = [
    RequiresGrad,
    Shape,
    Strides,
    Offset,
    Dtype,
    Contiguous,
    Nelement,
    Nbytes,
    StorageNbytes,
    Nnz,
    BlockSize,
    BlockOffset,
    SegmentSize,
    Parameters,
    ParameterBytes,
    BufferBytes,
];
const OF_DEVICE: [Fact; 11] = [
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
const OF_PINNED: [Fact; 2] = [PinnedAllocated, PinnedReserved];

/// Values are compared up to this many elements.
const MAX_VALUES: i64 = 256;

pub(super) struct Builder {
    pub case: Case,
    pub subject: Subject,
    /// For each step, the special kinds of tensor that it makes or reads.
    pub kinds: Vec<Vec<&'static str>>,
    run: Box<dyn Run>,
    /// The oldest first.
    live: Vec<Live>,
    /// Until then the device's facts are not asked for, so that a library with no device can agree in full.
    uses_device: bool,
    uses_pinned: bool,
    /// Whether autocast is on for the host, where PyTorch does not show what it keeps.
    hides_casts: bool,
    /// For the next name: the id of the move under way, plus the steps that it has made.
    pub next_id: u64,
}

/// A bound name. A module or an optimizer counts as a tensor of no dimensions.
#[derive(Clone)]
pub(super) struct Live {
    id: u64,
    pub name: String,
    pub about: About,
    pub requires_grad: bool,
    /// Whether `requires_grad_` was called on it.
    pub is_leaf: bool,
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub location: Location,
    /// Whether it, or anything that it was made from, is on the device.
    pub has_been_on_device: bool,
    pub is_sparse: bool,
    is_pinned: bool,
    storages: Vec<u64>,
}

impl Live {
    pub fn nelement(&self) -> i64 {
        self.shape.iter().product()
    }
}

impl Builder {
    pub fn new(subject: Subject, device: Device) -> Self {
        let run = start(&device);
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
        Self {
            case,
            subject,
            kinds: Vec::new(),
            run,
            live: Vec::new(),
            uses_device: false,
            uses_pinned: false,
            hides_casts: false,
            next_id: 0,
        }
    }

    /// The same program less one step, whose input stands in for its result. Steps left without an input go too.
    pub fn without(&self, index: usize) -> Self {
        let (mut rebuilt, gone) = (Self::new(self.subject, self.case.device.clone()), &self.case.steps[index].call);
        // A block goes with its end.
        let is_end = |at: &usize| matches!(self.case.steps[*at].call.operation, Operation::End);
        let end = (index..self.case.steps.len()).find(is_end).filter(|_| gone.operation.opens_block());
        for (at, step) in self.case.steps.iter().enumerate().filter(|&(at, _)| Some(at) != end) {
            let mut call = step.call.clone();
            let is_function = matches!(call.operation, Operation::ActivationCheckpoint { .. });
            for name in call.of.iter_mut().filter(|name| at > index && !is_function && gone.out.as_ref() == Some(name))
            {
                name.clone_from(gone.of.first().unwrap_or(&String::new()));
            }
            if at != index && call.inputs().all(|name| rebuilt.live.iter().any(|live| live.name == *name)) {
                rebuilt.add(call);
            }
        }
        rebuilt
    }

    /// The steps that [`Self::without`] can take out.
    pub fn removable(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.case.steps.len()).filter(|&index| !matches!(self.case.steps[index].call.operation, Operation::End))
    }

    pub fn named(&self, name: &str) -> Option<Live> {
        self.live.iter().find(|live| live.name == name).cloned()
    }

    pub fn new_name(&self) -> String {
        format!("t{}", self.case.steps.len())
    }

    /// One of the names that suit, most often a recent one. Taking away any other leaves the choice as it is, so that
    /// shrinking can drop the moves that do not matter.
    pub fn pick(&self, dice: &mut Dice, suits: impl Fn(&Live) -> bool) -> Option<Live> {
        let (suitable, passes) = (self.live.iter().filter(|live| suits(live)), dice.sieve());
        suitable.clone().rfind(|live| passes(live.id)).or(suitable.clone().next()).cloned()
    }

    /// Adds a step, under a new name if it has a result.
    pub fn step(&mut self, operation: Operation, of: &[&Live]) -> Option<Live> {
        let out = (operation.product() != Product::Nothing).then(|| self.new_name());
        self.step_into(out, operation, of)
    }

    pub fn step_into(&mut self, out: Option<String>, operation: Operation, of: &[&Live]) -> Option<Live> {
        self.add(Call { out, of: of.iter().map(|live| live.name.clone()).collect(), operation })
    }

    /// A step that the reference cannot answer exactly is left out.
    fn add(&mut self, call: Call) -> Option<Live> {
        let answer = self.run.step(&call, &[&OF_SUBJECT[..], &OF_DEVICE, &OF_PINNED, &[HostAllocated]].concat());
        let Some(mut answer) = answer.ok().filter(|answer| answer.approximation.is_none()) else {
            self.rewind();
            return None;
        };
        let inputs: Vec<_> =
            self.live.iter().filter(|live| call.inputs().any(|name| *name == live.name)).cloned().collect();
        let pins =
            call.operation.location().is_some_and(Location::pins) || matches!(call.operation, Operation::PinMemory);
        let location = location(&call.operation, &inputs);
        self.uses_device |= location == Location::Cuda;
        self.uses_pinned |= pins;
        match call.operation {
            Operation::Autocast { device: Location::Cpu, .. } => self.hides_casts = true,
            Operation::End => self.hides_casts = false,
            _ => {}
        }
        let error = answer.refusal.as_ref().map(|&(refusal, _)| refusal);
        let result = if error.is_none() { self.follow(&call, &mut answer, &inputs, location, pins) } else { None };

        let any = |is: fn(&Live) -> bool| inputs.iter().chain(&result).any(is);
        let kinds = [
            ("pinned", pins || any(|live| live.is_pinned)),
            ("sparse", any(|live| live.is_sparse)),
            ("meta", location == Location::Meta || any(|live| live.location == Location::Meta)),
            ("sub-byte", any(|live| live.dtype.is_sub_byte())),
        ];
        self.kinds.push(kinds.into_iter().filter_map(|(kind, is_met)| is_met.then_some(kind)).collect());

        let applies = |fact: &Fact| match fact {
            HostAllocated => !self.hides_casts,
            RequiresGrad => error.is_none() && self.subject == Subject::Autograd,
            _ if OF_DEVICE.contains(fact) => self.uses_device,
            _ if OF_PINNED.contains(fact) => self.uses_pinned,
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
        self.case.steps.push(Step::new(0, call, Expect { error, facts }));
        result
    }

    /// Starts the reference afresh and repeats the case, since a step that is left out may have allocated.
    fn rewind(&mut self) {
        self.run = start(&self.case.device);
        self.case.steps.iter().for_each(|step| drop(self.run.step(&step.call, &[])));
    }

    /// Updates the names, and adds the facts that depend on them or on the result's size.
    fn follow(
        &mut self,
        call: &Call,
        answer: &mut Answer,
        inputs: &[Live],
        location: Location,
        pins: bool,
    ) -> Option<Live> {
        let dropped = if matches!(call.operation, Operation::Del) { &call.of[..] } else { call.out.as_slice() };
        self.live.retain(|live| !dropped.contains(&live.name));
        self.next_id = self.next_id.wrapping_add(1);
        let storages = answer.storages();
        let shares = |other: &Live| other.storages.iter().any(|storage| storages.contains(storage));
        let requires_grad = answer.facts.value(RequiresGrad) == Some(&Value::Flag(true));
        if let Some(live) = self.live.iter_mut().find(|live| Some(&*live.name) == call.subject()) {
            live.requires_grad = requires_grad;
            live.is_leaf |= matches!(call.operation, Operation::RequiresGrad { .. });
        }
        let subject = Live {
            id: self.next_id,
            name: call.subject()?.into(),
            about: call.operation.product().about(),
            requires_grad,
            is_leaf: false,
            shape: answer.facts.integers(Shape).unwrap_or_default().into(),
            dtype: answer.facts.dtype().unwrap_or(DType::DEFAULT),
            location,
            has_been_on_device: location == Location::Cuda || inputs.iter().any(|input| input.has_been_on_device),
            is_pinned: pins || inputs.iter().any(|input| input.is_pinned && shares(input)),
            is_sparse: answer.facts.number(Nnz).is_some(),
            storages: storages.clone(),
        };
        if !storages.is_empty() {
            let sharers = self.live.iter().filter(|other| shares(other) && other.name != subject.name);
            let mut names: Vec<_> = sharers.map(|other| other.name.clone()).collect();
            names.sort();
            answer.facts.0.insert(Shares, Ok(Value::Names(names)));
            // A simulated device holds no values.
            if !subject.has_been_on_device && !subject.dtype.is_complex() && subject.nelement() <= MAX_VALUES {
                let look = Call { out: None, of: vec![subject.name.clone()], operation: Operation::Inspect };
                answer.facts.0.extend(self.run.step(&look, &[Values]).ok()?.facts.0);
            }
        }
        self.live.extend(call.out.is_some().then(|| subject.clone()));
        Some(subject)
    }
}

fn start(device: &Device) -> Box<dyn Run> {
    Reference.start(device).expect("the reference starts on any device")
}

/// Where a step takes place. A host tensor with no dimensions goes with a tensor on any device.
fn location(operation: &Operation, inputs: &[Live]) -> Location {
    use Operation::*;
    match operation {
        Alloc { .. } | EmptyCache | ResetPeaks | Launch { .. } | Synchronize { .. } => Location::Cuda,
        _ => {
            let elsewhere = inputs.iter().map(|input| input.location).find(|&location| location != Location::Cpu);
            operation.location().or(elsewhere).unwrap_or_default().device()
        }
    }
}
