//! The reference, with a deliberate fault in what it reports.

use memspec::{
    case::{Call, Device},
    fact::{Fact, Gap, Value},
    target::{Answer, Reference, Run, Target},
};

pub type Fault = fn(&Call, &mut Answer);

pub struct Broken(pub Fault);

impl Target for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        Ok(Box::new(BrokenRun(Reference.start(device)?, self.0)))
    }
}

struct BrokenRun(Box<dyn Run>, Fault);

impl Run for BrokenRun {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let mut answer = self.0.step(call, wanted)?;
        self.1(call, &mut answer);
        Ok(answer)
    }
}

pub fn change(answer: &mut Answer, fact: Fact, change: fn(u64) -> u64) {
    if let Some(Ok(Value::Number(number))) = answer.facts.0.get_mut(&fact) {
        *number = change(*number);
    }
}
