//! The observable level lets a library choose its layouts and pools, and nothing else.

use memspec::{
    Level,
    case::{self, Call, Device, Operation},
    fact::{Fact, Gap, Value},
    fuzz::{self, Subject},
    judge,
    report::{CaseReport, Outcome, Outcome::*},
    target::{Answer, Reference, Run, Target},
};

/// The reference, with its steps changed on the way in and its answers on the way out.
#[derive(Clone, Copy)]
struct Library(fn(&mut Call), fn(&Call, &mut Answer));

impl Target for Library {
    fn name(&self) -> &str {
        "library"
    }

    fn start(&self, device: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        Ok(Box::new(Changed(*self, Reference.start(device)?)))
    }
}

struct Changed(Library, Box<dyn Run>);

impl Run for Changed {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let mut call = call.clone();
        self.0.0(&mut call);
        let mut answer = self.1.step(&call, wanted)?;
        self.0.1(&call, &mut answer);
        Ok(answer)
    }
}

fn answering(change: fn(&Call, &mut Answer)) -> Library {
    Library(|_| (), change)
}

fn stepping(change: fn(&mut Call)) -> Library {
    Library(change, |_, _| ())
}

fn set(answer: &mut Answer, fact: Fact, value: Value) {
    answer.facts.0.entry(fact).and_modify(|found| *found = Ok(value));
}

/// Its pools round nothing and keep no cache, and it does not tell its strides.
fn with_own_ways(_: &Call, answer: &mut Answer) {
    let [requested, allocated] = [Fact::Requested, Fact::Allocated].map(|fact| answer.facts.number(fact).unwrap());
    answer.facts.0.retain(|fact, _| !matches!(fact, Fact::Strides | Fact::BlockSize));
    set(answer, Fact::Allocated, Value::Number(requested.min(allocated)));
    set(answer, Fact::Active, Value::Number(requested));
    set(answer, Fact::Reserved, Value::Number(requested));
}

fn judged(steps: &str, target: &dyn Target, level: Level) -> CaseReport {
    let cases = case::parse("a.yaml".as_ref(), format!("steps:{steps}").as_bytes()).unwrap();
    judge::run_case(&cases[0], &level.of(target))
}

/// At the exact level, and at the observable one. The case must be true of PyTorch.
#[track_caller]
fn outcomes(steps: &str, library: Library) -> [Outcome; 2] {
    assert_eq!(judged(steps, &Reference, Level::Exact).outcome, Passed);
    [Level::Exact, Level::Observable].map(|level| judged(steps, &library, level).outcome)
}

const SLICE: &str = "
  - zeros: {out: x, shape: [10, 100], device: cuda}
    expect: {strides: [100, 1], nbytes: 4000, block_size: 4096, allocated: 4096, reserved: 2MiB}
  - index: {out: row, of: x, index: '0'}
    expect: {shares: [x], storage_nbytes: 4000}
  - del: x
    expect: {allocated: 4096}
";

#[test]
fn a_library_may_have_its_own_pools_and_keep_its_strides_to_itself() {
    assert_eq!(outcomes(SLICE, answering(with_own_ways)), [Failed, Passed]);
}

#[test]
fn lifetime_on_the_device_is_held_without_pytorchs_rounding() {
    let frees_early = answering(|call, answer| {
        if matches!(call.operation, Operation::Del) {
            set(answer, Fact::Requested, Value::Number(0));
        }
        with_own_ways(call, answer);
    });
    let failures = judged(SLICE, &frees_early, Level::Observable).failures;
    assert!(failures[0].message.ends_with("requested is 0, and they have 4,000"), "{failures:?}");

    // PyTorch does not have these, or they are budgets, so the library's own 4,000 is held to them.
    for (expected, outcome) in [("4608", Failed), ("4000", Passed), ("{max: 4095}", Passed), ("{min: 4096}", Failed)] {
        let steps = SLICE.replace("{allocated: 4096}", &format!("{{allocated: {expected}}}"));
        assert_eq!(judged(&steps, &answering(with_own_ways), Level::Observable).outcome, outcome, "{expected}");
    }
    let silent = answering(|_, answer| drop(answer.facts.0.remove(&Fact::Requested)));
    assert_eq!(outcomes(SLICE, silent), [Passed, Unsupported]);
}

#[test]
fn a_leak_shows_in_whichever_figure_a_library_has() {
    let leaks = answering(|_, answer| {
        answer.facts.0.retain(|fact, _| !matches!(fact, Fact::Allocated | Fact::Active));
        set(answer, Fact::Requested, Value::Number(16));
    });
    assert_eq!(outcomes("\n  - zeros: {out: x, shape: [4], device: cuda}", leaks), [Failed, Failed]);
}

#[test]
fn a_layout_is_held_by_what_follows_from_it() {
    let compacts = stepping(|call| {
        if let Operation::Clone { memory_format } = &mut call.operation {
            *memory_format = Some(memspec::MemoryFormat::Contiguous);
        }
    });
    let copy = "
  - arange: {out: x, shape: [2, 2]}
  - transpose: {out: t, of: x, dim0: 0, dim1: 1}
  - clone: {out: y, of: t}
    expect: {strides: [1, 2], contiguous: false, values: [0, 2, 1, 3]}";
    assert_eq!(outcomes(copy, compacts), [Failed, Passed]);
    let flattened = format!("{copy}\n  - flatten: {{out: z, of: y}}\n    expect: {{shares: []}}");
    assert_eq!(outcomes(&flattened, compacts), [Failed, Passed]);
    let viewed = format!(
        "{copy}\n  - permute: {{out: z, of: y, dims: [1, 0]}}\n  - flatten: {{out: z, of: z}}\n    expect: {{shares: [y]}}"
    );
    assert_eq!(outcomes(&viewed, compacts), [Failed, Failed]);

    let ignores_order = stepping(|call| {
        if let Operation::Transpose { dim0, dim1 } = &mut call.operation {
            *dim0 = *dim1;
        }
    });
    assert_eq!(outcomes(copy, ignores_order), [Failed, Failed]);
}

#[test]
fn only_refusals_that_come_of_layouts_and_pools_are_a_librarys_own_choice() {
    let accepts = answering(|_, answer| answer.refusal = None);
    for (step, outcome) in [
        ("view: {out: x, of: t, shape: [8]}, expect: {error: invalid}", Passed),
        ("view: {out: x, of: t, dtype: float64}, expect: {error: invalid}", Passed),
        ("index: {out: x, of: t, index: '::-1'}, expect: {error: invalid}", Passed),
        ("alloc: {out: x, bytes: 81GiB}, expect: {error: out_of_memory}", Passed),
        ("view: {out: x, of: t, shape: [7]}, expect: {error: invalid}", Failed),
        ("view: {out: x, of: t, dtype: complex128}, expect: {error: invalid}", Failed),
        ("index: {out: x, of: t, index: '::0'}, expect: {error: invalid}", Failed),
        ("as_strided: {out: x, of: t, shape: [9], strides: [1]}, expect: {error: invalid}", Failed),
    ] {
        let steps = format!(
            "
  - zeros: {{out: x, shape: [2, 4]}}
  - transpose: {{out: t, of: x, dim0: 0, dim1: 1}}
  - {{{step}}}
  - {{inspect: x, expect: {{shape: [2, 4], shares: [t]}}}}"
        );
        assert_eq!(outcomes(&steps, accepts), [Failed, outcome], "{step}");
    }
}

#[test]
fn a_copy_may_share_until_it_is_written() {
    let aliases = stepping(|call| {
        if let Operation::Clone { .. } = call.operation {
            call.operation = Operation::Detach;
        }
    });
    let steps = |size| {
        format!(
            "\n  - zeros: {{out: x, shape: [{size}]}}\n  - clone: {{out: y, of: x}}\n    expect: {{nelement: {size}, shares: []}}"
        )
    };
    assert_eq!(outcomes(&steps(0), aliases), [Failed, Passed]);
    assert_eq!(outcomes(&steps(1), aliases), [Failed, Passed]);
    for written in ["x", "y"] {
        let steps = format!("{}\n  - fill: {{of: {written}, value: 1}}", steps(1));
        assert_eq!(outcomes(&steps, aliases), [Failed, Failed]);
    }
}

#[test]
fn less_memory_than_pytorchs_is_no_failure_and_more_is() {
    let steps = "
  - zeros: {out: row, shape: [1, 1024], device: cuda}
  - repeat: {out: rows, of: row, repeats: [1024, 1]}
    expect: {storage_nbytes: 4MiB, allocated: 4100KiB, peak_allocated: 4100KiB}";
    let broadcasts = stepping(|call| {
        if let Operation::Repeat { .. } = call.operation {
            call.operation = Operation::Expand { shape: vec![1024, 1024] };
        }
    });
    assert_eq!(outcomes(steps, broadcasts), [Failed, Passed]);
    let excused = judged(steps, &broadcasts, Level::Observable).excused;
    assert_eq!(Vec::from_iter(excused.iter().map(|it| (it.line, it.is_leaner))), [(4, true); 3]);
    let peaks_higher = answering(|_, answer| set(answer, Fact::PeakAllocated, Value::Number(8 << 20)));
    assert_eq!(outcomes(steps, peaks_higher), [Failed, Failed]);
}

#[test]
fn an_expectation_is_held_or_said_to_be_excused() {
    let peakless = answering(|_, answer| drop(answer.facts.0.remove(&Fact::PeakAllocated)));
    for (expect, library, outcome, excused) in [
        ("peak_allocated: {max: 1}", stepping(|_| ()), Failed, 0),
        ("peak_reserved: {max: 1MiB}", stepping(|_| ()), Failed, 0),
        ("peak_allocated: {max: 1MiB}", peakless, Unsupported, 0),
        ("peak_allocated: 512", peakless, Passed, 1),
        ("strides: [1]", answering(with_own_ways), Passed, 1),
        ("strides: [2]", stepping(|_| ()), Failed, 0),
        ("allocated: 40", answering(with_own_ways), Passed, 0),
        ("reserved: 40", answering(with_own_ways), Passed, 0),
        ("reserved: 41", answering(with_own_ways), Failed, 0),
    ] {
        let steps = format!("\n  - zeros: {{out: x, shape: [10], device: cuda}}\n    expect: {{nbytes: 40, {expect}}}");
        let report = judged(&steps, &library, Level::Observable);
        assert_eq!((report.outcome, report.excused.len()), (outcome, excused), "{expect}");
    }
}

#[test]
fn growth_finds_a_library_that_keeps_something_of_each_round() {
    thread_local!(static KEPT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    let leaks = answering(|call, answer| {
        KEPT.set(KEPT.get() + u64::from(matches!(call.operation, Operation::Clone { .. })));
        let bytes = answer.facts.number(Fact::HostAllocated).filter(|&bytes| bytes > 0);
        set(answer, Fact::HostAllocated, Value::Number(bytes.map_or(0, |bytes| bytes + 8 * KEPT.get())));
    });
    let steps = "
  - zeros: {out: x, shape: [4]}
  - loop: {times: 10, steps: [clone: x]}
    expect: {growth: 0}";
    assert_eq!(outcomes(steps, leaks), [Failed, Failed]);
    assert_eq!(judged(steps, &leaks, Level::Exact).failures[0].message, "growth: expected 0, found +64");
    let silent = answering(|_, answer| drop(answer.facts.0.remove(&Fact::HostAllocated)));
    assert_eq!(outcomes(steps, silent), [Unsupported, Unsupported]);
}

#[test]
fn a_case_with_nothing_left_to_hold_neither_passes_nor_fails_the_run() {
    let steps = "\n  - zeros: {out: x, shape: [4], device: cuda}\n    expect: {strides: [1], reserved: 2MiB}";
    let report = judged(steps, &Reference, Level::Observable);
    assert_eq!((report.outcome, report.holds()), (Unsupported, true));
    let miscounts = answering(|_, answer| set(answer, Fact::Nbytes, Value::Number(1)));
    assert!(!judged(steps, &miscounts, Level::Observable).holds());
}

#[test]
fn the_fuzzer_keeps_to_the_level() {
    let (library, subjects) = (answering(with_own_ways), [Subject::Host, Subject::Device, Subject::Allocator]);
    let search = |level: Level| fuzz::search(&level.of(&library), &subjects, 1, 150, |_| ());
    assert!(search(Level::Exact).finding.is_some());
    let observable = search(Level::Observable);
    assert!(observable.holds() && observable.programs.values().all(|count| count.agreed > 40), "{observable:?}");
}

#[test]
fn a_library_that_takes_less_has_smaller_changes_and_one_that_keeps_its_memory_fails() {
    let steps = "
  - zeros: {out: x, shape: [10], device: cuda}
    as: one
  - zeros: {out: y, shape: [10], device: cuda}
    as: two
    expect: {allocated: {since: one, by: 512}, reserved: {since: one, by: 0}}
  - del: y
    expect: {allocated: {since: two, by: -512}}";
    assert_eq!(outcomes(steps, answering(with_own_ways)), [Failed, Passed]);
    let keeping = stepping(|call| {
        if matches!(call.operation, Operation::Del) && call.of == ["y"] {
            call.operation = Operation::Inspect;
        }
    });
    let failure = &judged(steps, &keeping, Level::Observable).failures[0];
    assert_eq!((failure.step, failure.difference), (Some(3), Some(40)));
}
