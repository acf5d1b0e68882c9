//! Each invariant can fail: a target that is the reference with one deliberate fault breaks it, with no expectations.

mod broken;

use broken::{Broken, Fault, change};
use memspec::{
    case::{self, Call, Operation},
    fact::Fact,
    judge,
    report::{CaseReport, Outcome},
    target::Answer,
};

const PROGRAM: &str = "
steps:
  - zeros: {out: host, shape: [4], pin_memory: true}
  - zeros: {out: x, shape: [10, 100], device: cuda}
  - transpose: {out: view, of: x, dim0: 0, dim1: 1}
  - clone: {out: copy, of: x}
  - reshape: {out: either, of: x, shape: [-1]}
";

fn run(program: &str, fault: Fault) -> CaseReport {
    judge::run_case(&case::parse("case.yaml".as_ref(), program.as_bytes()).unwrap()[0], &Broken(fault))
}

/// The reference numbers storages in the order it makes them: `host` is on 0 and `x` on 1.
fn put_on(call: &Call, answer: &mut Answer, name: &str, storage: u64) {
    if call.out.as_deref() == Some(name) {
        answer.storage = Some(storage);
    }
}

fn leak(call: &Call, answer: &mut Answer, facts: &[Fact]) {
    if matches!(call.operation, Operation::Del) {
        facts.iter().for_each(|&fact| change(answer, fact, |_| 512));
    }
}

#[test]
fn each_fault_breaks_its_invariant() {
    const LEAK: &str = "nothing stays allocated once every name is dropped";
    let faults: [(&str, Fault); 18] = [
        ("nelement is the product of the shape", |_, answer| change(answer, Fact::Nelement, |count| count + 1)),
        ("nbytes = nelement x element_size", |_, answer| change(answer, Fact::Nbytes, |bytes| bytes + 1)),
        ("a view lies inside its storage", |_, answer| change(answer, Fact::Offset, |_| 1)),
        ("a view shares its base's storage", |call, answer| put_on(call, answer, "view", 99)),
        ("a copy has a storage of its own", |call, answer| put_on(call, answer, "copy", 1)),
        ("a copy has a storage of its own", |call, answer| put_on(call, answer, "either", 0)),
        ("blocks are rounded to the block size", |_, answer| change(answer, Fact::BlockSize, |_| 4000)),
        ("blocks are rounded to the block size", |_, answer| change(answer, Fact::Allocated, |bytes| bytes.min(4000))),
        ("storage_nbytes <= block_size", |_, answer| change(answer, Fact::BlockSize, |_| 512)),
        ("requested <= active", |_, answer| change(answer, Fact::Requested, |bytes| bytes * 2)),
        ("allocated <= active", |_, answer| change(answer, Fact::Active, |bytes| bytes.saturating_sub(1))),
        ("active <= reserved", |_, answer| change(answer, Fact::Reserved, |_| 0)),
        ("allocated <= peak_allocated", |_, answer| change(answer, Fact::PeakAllocated, |_| 0)),
        ("reserved <= peak_reserved", |_, answer| change(answer, Fact::PeakReserved, |_| 0)),
        (LEAK, |call, answer| leak(call, answer, &[Fact::Allocated, Fact::Active])),
        (LEAK, |call, answer| leak(call, answer, &[Fact::HostAllocated])),
        (LEAK, |call, answer| leak(call, answer, &[Fact::PinnedAllocated, Fact::PinnedReserved])),
        ("pinned_allocated <= pinned_reserved", |_, answer| change(answer, Fact::PinnedReserved, |_| 0)),
    ];
    for (invariant, fault) in faults {
        let report = run(PROGRAM, fault);
        assert_eq!(report.outcome, Outcome::Failed, "{invariant}");
        assert_eq!(report.failures[0].invariant.as_deref(), Some(invariant));
    }
}

#[test]
fn what_the_invariants_allow_passes() {
    let allowed: [Fault; 3] = [
        |_, _| {},
        |call, answer| put_on(call, answer, "either", 99),
        |call, answer| leak(call, answer, &[Fact::Active]),
    ];
    for difference in allowed {
        assert_eq!(run(PROGRAM, difference).failures, []);
    }
}

#[test]
fn an_expected_fact_that_the_target_leaves_out_is_unsupported() {
    let silent: Fault = |_, answer| *answer = Answer::default();
    for expect in ["nbytes: 4", "shares: []"] {
        let report = run(&format!("steps: [{{zeros: {{out: x, shape: []}}, expect: {{{expect}}}}}]"), silent);
        assert_eq!(report.outcome, Outcome::Unsupported);
    }
}
