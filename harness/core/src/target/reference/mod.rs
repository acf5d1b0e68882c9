//! The built-in reference as a target.

mod facts;
mod sparse;
mod steps;
mod training;

use std::{
    collections::HashMap,
    rc::Rc,
    time::{Duration, Instant},
};

use memspec_reference::{
    Error, Gpu, Location, Machine, Sparse, Storage,
    allocator::SimulatedDevice,
    autograd::{Autograd, Optimizer, Variable},
    nn::Module,
};

use super::{Answer, Run, Target};
use crate::{
    case::{Call, Device},
    fact::{Fact, Facts, Gap, Refusal, Value},
    report::Segment,
};

/// The allocator's checker visits this many blocks a step, on average. So it runs after every step of an ordinary case,
/// and a case with a great many blocks still takes linear time.
const CHECKED_BLOCKS_PER_STEP: usize = 128;
/// More blocks than this do not stay in the processor's cache, and each then counts for so many.
const CACHED_BLOCKS: usize = 4096;
const UNCACHED_COST: usize = 16;

pub struct Reference;

impl Target for Reference {
    fn name(&self) -> &str {
        "reference"
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        Ok(Box::new(Interpreter::new(device, SimulatedDevice::new)))
    }
}

/// Carries out steps on the reference, whatever GPU lies under its allocator.
pub struct Interpreter {
    machine: Machine,
    torch: Autograd,
    names: HashMap<String, Object>,
    check_credit: usize,
    /// With a step's inputs and its result together, and none of its temporaries, which no library shows.
    peak_host_allocated: u64,
}

#[derive(Clone)]
enum Object {
    Tensor(Variable),
    Sparse(Box<Sparse>),
    Module(Rc<Module>),
    Optimizer(Rc<Optimizer>),
}

impl Object {
    fn storages(&self) -> Vec<&Storage> {
        match self {
            Self::Tensor(tensor) => vec![tensor.storage()],
            Self::Sparse(sparse) => sparse.storages(),
            Self::Module(module) => module.storages().collect(),
            Self::Optimizer(_) => Vec::new(),
        }
    }
}

impl Run for Interpreter {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let refusal = refusal(self.attempt(call))?;
        self.check_allocator()?;
        let subject = call.subject().and_then(|name| self.names.get(name));
        let tensor = subject.filter(|subject| !matches!(subject, Object::Module(_)));
        let mut storages = tensor.into_iter().flat_map(Object::storages).map(Storage::id);
        Ok(Answer {
            refusal,
            facts: Facts(wanted.iter().filter_map(|&fact| Some((fact, facts::find(fact, self, subject)?))).collect()),
            storage: storages.next(),
            other_storages: storages.collect(),
            approximation: self.machine.approximation().map(String::from),
            ..Answer::default()
        })
    }

    /// Without the allocator's checker.
    fn time(&mut self, call: &Call) -> Result<(Option<Refusal>, Duration), Gap> {
        let start = Instant::now();
        let (outcome, time) = (self.attempt(call), start.elapsed());
        Ok((refusal(outcome)?.map(|(refusal, _)| refusal), time))
    }

    fn segments(&mut self) -> Option<Vec<Segment>> {
        let mut names: Vec<_> = self.names.iter().collect();
        // Of the names on one block, the first in the alphabet is inserted last, and stays.
        names.sort_unstable_by_key(|&(name, _)| std::cmp::Reverse(name));
        let mut holders = HashMap::new();
        for (name, object) in names {
            holders.extend(object.storages().iter().filter_map(|storage| Some((storage.placement()?.address, name))));
        }
        Some(Segment::list(&self.machine.allocator().snapshot(), |address| {
            holders.get(&address).map(|&name| name.clone())
        }))
    }
}

impl Interpreter {
    /// `gpu` makes a GPU of a given capacity.
    pub fn new<G: Gpu + 'static>(device: &Device, gpu: impl FnOnce(u64) -> G) -> Self {
        let gpu = gpu(device.capacity.unwrap_or(SimulatedDevice::DEFAULT_CAPACITY));
        Self::within(Machine::new(gpu, device.settings()), Autograd::default())
    }

    fn within(machine: Machine, torch: Autograd) -> Self {
        Self { machine, torch, names: HashMap::new(), check_credit: 0, peak_host_allocated: 0 }
    }

    pub fn reserved(&self) -> u64 {
        self.machine.allocator().stats().reserved
    }

    pub(crate) fn attempt(&mut self, call: &Call) -> Result<(), Error> {
        let result = self.carry_out(call)?;
        self.peak_host_allocated = self.peak_host_allocated.max(self.machine.host_allocated());
        self.names.extend(call.out.clone().zip(result));
        Ok(())
    }

    /// A fact about the machine, or about the subject of the step that was last carried out.
    pub(crate) fn value(&self, fact: Fact, call: &Call) -> Option<Value> {
        facts::find(fact, self, call.subject().and_then(|name| self.names.get(name)))?.ok()
    }

    /// Where a dense tensor lies.
    pub(crate) fn location(&self, name: &str) -> Option<Location> {
        self.tensor(name).ok().map(|tensor| tensor.location())
    }

    fn check_allocator(&mut self) -> Result<(), Gap> {
        let allocator = self.machine.allocator();
        self.check_credit += CHECKED_BLOCKS_PER_STEP;
        let blocks = allocator.block_count();
        if self.check_credit < blocks + blocks.saturating_sub(CACHED_BLOCKS) * UNCACHED_COST {
            return Ok(());
        }
        self.check_credit = 0;
        allocator.snapshot().check().map_err(|fault| Gap::Fault(format!("the allocator is inconsistent: {fault}")))
    }
}

fn refusal(outcome: Result<(), Error>) -> Result<Option<(Refusal, String)>, Gap> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Error::Invalid(why) | Error::Layout(why)) => Ok(Some((Refusal::Invalid, why))),
        Err(Error::OutOfMemory(why)) => Ok(Some((Refusal::OutOfMemory, why.to_string()))),
        Err(error) => Err(gap(error)),
    }
}

fn gap(error: Error) -> Gap {
    match error {
        Error::PastLimit(why) => Gap::Limit(why),
        Error::Unmodelled(_) => Gap::Unsupported(error.to_string()),
        other => Gap::Fault(other.to_string()),
    }
}
