//! The fuzzer finds planted faults, and shrinks each to a small case that shows it.

mod broken;

use broken::{Broken, Fault, change};
use memspec::{
    DType, Location,
    case::{self, Call, Device, Operation},
    fact::{Fact, Gap, Value},
    fuzz::{Subject, search},
    judge,
    report::Outcome,
    target::{Answer, Reference, Run, Target},
};

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    let faults: [(Subject, usize, Fault); 8] = [
        (Subject::Host, 2, |call, answer| {
            if let (Operation::Repeat { .. }, Some(Ok(Value::Numbers(values)))) =
                (&call.operation, answer.facts.0.get_mut(&Fact::Values))
            {
                values.reverse();
            }
        }),
        (Subject::Device, 2, |call, answer| {
            if matches!(call.operation, Operation::Narrow { .. }) {
                answer.refusal = None;
            }
        }),
        (Subject::Models, 1, |_, answer| change(answer, Fact::BufferBytes, |bytes| bytes / 16 * 16)),
        (Subject::Allocator, 5, |_, answer| change(answer, Fact::Retries, |_| 0)),
        (Subject::Pinned, 2, |_, answer| change(answer, Fact::PinnedReserved, |bytes| bytes.min(1 << 20))),
        (Subject::Sparse, 6, |_, answer| answer.other_storages.clear()),
        (Subject::Meta, 1, |call, answer| {
            if call.operation.location() == Some(Location::Meta) {
                change(answer, Fact::HostAllocated, |bytes| bytes + 1);
            }
        }),
        (Subject::SubByte, 1, |_, answer| {
            if answer.facts.dtype().is_some_and(DType::is_sub_byte) {
                change(answer, Fact::StorageNbytes, |bytes| bytes.div_ceil(2));
            }
        }),
    ];
    for (subject, most_steps, fault) in faults {
        let finding = search(&Broken(fault), &[subject], 1, 500, drop).finding.expect("the fault is found");
        let case = &case::parse("finding.yaml".as_ref(), finding.case.as_bytes()).unwrap()[0];
        assert!(case.steps.len() <= most_steps, "{}", finding.case);
        assert_eq!(judge::run_case(case, &Reference).outcome, Outcome::Passed, "{}", finding.case);
        assert_eq!(judge::run_case(case, &Broken(fault)).outcome, Outcome::Failed, "{}", finding.case);
    }
}

#[test]
fn a_target_that_supports_nothing_does_not_pass() {
    struct Idle;
    impl Target for Idle {
        fn name(&self) -> &str {
            "idle"
        }
        fn start(&self, _: &Device) -> Result<Box<dyn Run + '_>, Gap> {
            Ok(Box::new(Idle))
        }
    }
    impl Run for Idle {
        fn step(&mut self, _: &Call, _: &[Fact]) -> Result<Answer, Gap> {
            Err(Gap::Unsupported("anything".into()))
        }
    }
    let search = search(&Idle, &[Subject::Host], 1, 10, drop);
    assert_eq!(search.programs[&Subject::Host].unsupported, 10);
    assert!(search.finding.is_none() && !search.holds());
}
