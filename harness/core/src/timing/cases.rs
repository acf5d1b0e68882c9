//! Times cases on a target.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{ROUNDS, Rounds, Timing};
use crate::{
    case::{Call, Case, Operation},
    fact::{Gap, Refusal},
    report::CaseReport,
    target::{Run, Target},
};

/// In each round a case is repeated for this long,
const BUDGET: Duration = Duration::from_millis(25);
/// and at least this often, since the first pass warms the caches,
const LEAST_PASSES: usize = 5;
/// unless that takes longer than this.
const PATIENCE: Duration = Duration::from_secs(1);

/// A case's timing, or why it has none.
pub type Timed = Result<Timing, String>;

/// Times cases that have passed on the target, each with the report of that. They run one at a time, so that they do not
/// slow each other. `open` makes the target anew for each round, and `calibrate` is [`super::time_calibration`].
pub fn time_cases(
    cases: &[(Case, CaseReport)],
    mut open: impl FnMut() -> Result<Box<dyn Target>>,
    mut calibrate: impl FnMut() -> Duration,
) -> Result<Vec<Timed>> {
    let mut results: Vec<Result<Rounds, String>> = cases.iter().map(|_| Ok(Rounds::default())).collect();
    for _ in 0..ROUNDS {
        if results.iter().all(Result::is_err) {
            break;
        }
        let target = open()?;
        // A shared machine's speed drifts within a round, so each case is held to the loops just before and after it.
        let mut before = calibrate();
        for ((case, report), result) in cases.iter().zip(&mut results) {
            let Ok(rounds) = result else { continue };
            let (time, after) = (fastest(case, report, &*target), calibrate());
            match time {
                Ok(time) => rounds.add(nanoseconds(time), nanoseconds(before.min(after))),
                Err(why) => *result = Err(why),
            }
            before = after;
        }
    }
    let timing = |case: &Case, rounds: Rounds| Timing { steps: Some(digest(case)), ..rounds.timing(case.name.clone()) };
    Ok(cases.iter().zip(results).map(|((case, _), result)| Ok(timing(case, result?))).collect())
}

/// At least 1, so that any time can be divided by any other.
fn nanoseconds(time: Duration) -> f64 {
    time.as_nanos().max(1) as f64
}

/// The sum of each step's fastest time. A whole pass is seldom left undisturbed, but each step is now and then.
///
/// The passes share a run, so that only the first pays for a fork or for starting a device.
fn fastest(case: &Case, report: &CaseReport, target: &dyn Target) -> Result<Duration, String> {
    let steps = program(case, report);
    let begin = || target.start(&case.device).map_err(reason);

    let mut run = begin()?;
    let mut best = pass(&mut *run, &steps).map_err(reason)?;
    let (start, mut passes) = (Instant::now(), 1);
    while start.elapsed() < if passes < LEAST_PASSES { PATIENCE } else { BUDGET } {
        let times = match pass(&mut *run, &steps) {
            // What a pass left in the allocator can change the next, as near a device's capacity.
            Err(Gap::Unsupported(_)) => {
                drop(run);
                run = begin()?;
                pass(&mut *run, &steps)
            }
            times => times,
        };
        best.iter_mut().zip(times.map_err(reason)?).for_each(|(best, time)| *best = time.min(*best));
        passes += 1;
    }
    Ok(best.into_iter().fold(Duration::ZERO, Duration::saturating_add))
}

/// Each step's time. A pass in which a step does not end as it did in the check is of no use, and counts as unsupported.
fn pass(run: &mut dyn Run, steps: &[(Call, Option<Refusal>)]) -> Result<Vec<Duration>, Gap> {
    let time = |(call, due): &(Call, _)| match run.time(call)? {
        (refusal, time) if refusal == *due => Ok(time),
        (refusal, _) => {
            let deed = if refusal.is_some() { "was refused" } else { "was not refused" };
            Err(Gap::Unsupported(format!("`{}` {deed}", call.operation.name())))
        }
    };
    steps.iter().map(time).collect()
}

fn reason(gap: Gap) -> String {
    let (Gap::Unsupported(why) | Gap::Fault(why) | Gap::Limit(why)) = gap;
    format!("it passed, but when it was timed: {why}")
}

/// The case's steps, each with the refusal that it met in the check. A last one drops what is left: freeing is part of the
/// work, and the next pass starts with no names.
fn program(case: &Case, report: &CaseReport) -> Vec<(Call, Option<Refusal>)> {
    let (mut steps, mut names) = (Vec::new(), BTreeSet::new());
    for (step, ran) in case.steps.iter().zip(&report.steps) {
        // A level may let a target carry out what PyTorch refuses, and then drops the result.
        let call = Call { out: step.call.out.clone().filter(|_| step.expect.error.is_none()), ..step.call.clone() };
        match call.operation {
            Operation::Del => call.of.iter().for_each(|name| _ = names.remove(name)),
            _ => names.extend(call.out.clone()),
        }
        steps.push((call, ran.error));
    }
    if !names.is_empty() {
        steps.push((Call { out: None, of: Vec::from_iter(names), operation: Operation::Del }, None));
    }
    steps
}

/// FNV-1a, since the standard library's hash may change between releases and a baseline is kept.
fn digest(case: &Case) -> String {
    let code = case.steps.iter().flat_map(|step| format!("{}\n", step.call).into_bytes());
    let hash =
        code.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::{
        case,
        fact::Fact,
        judge,
        target::{Answer, Reference},
        timing::Timings,
    };

    /// Each step takes this many microseconds, and a thousand times as long where it is disturbed, as every other one is.
    /// A run refuses to go on after eight steps.
    struct Scripted(u64);
    struct ScriptedRun(u64, u64);

    impl Target for Scripted {
        fn name(&self) -> &str {
            "scripted"
        }

        fn start(&self, _: &case::Device) -> Result<Box<dyn Run + '_>, Gap> {
            Ok(Box::new(ScriptedRun(self.0, 0)))
        }
    }

    impl Run for ScriptedRun {
        fn step(&mut self, _: &Call, _: &[Fact]) -> Result<Answer, Gap> {
            unreachable!("it is only timed")
        }

        fn time(&mut self, _: &Call) -> Result<(Option<Refusal>, Duration), Gap> {
            self.1 += 1;
            let time = Duration::from_micros(if self.1.is_multiple_of(2) { self.0 * 1000 } else { self.0 });
            Ok(((self.1 > 8).then_some(Refusal::OutOfMemory), time))
        }
    }

    /// The machine's slowness in each round stretches the steps and the calibration loop alike.
    fn measure(microseconds: u64, slowness: [u64; ROUNDS]) -> Timings {
        let text = "steps: [zeros: {out: x, shape: [1]}, clone: {out: y, of: x}]";
        let case = case::parse("a.yaml".as_ref(), text.as_bytes()).unwrap().remove(0);
        let (report, mut rounds, now) =
            (judge::run(std::slice::from_ref(&case), &Reference).cases.remove(0), slowness.into_iter(), Cell::new(0));
        let open = || -> Result<Box<dyn Target>> {
            now.set(rounds.next().unwrap());
            Ok(Box::new(Scripted(microseconds * now.get())))
        };
        let timed = time_cases(&[(case, report)], open, || Duration::from_micros(10 * now.get())).unwrap();
        Timings::new(String::new(), timed.into_iter().map(Result::unwrap).collect())
    }

    #[test]
    fn a_busy_machine_changes_nothing_and_twice_the_work_is_flagged() {
        let (baseline, busy) = (measure(5, [1; ROUNDS]), [3, 9, 2, 4, 4, 7, 1, 5, 2]);
        // Two steps and the last `del`, of 5 µs each, beside a loop of 10.
        assert_eq!((baseline.timings[0].ratio, baseline.timings[0].nanoseconds), (1.5, Some(15_000.0)));
        assert_eq!(baseline.changes_to(&measure(5, busy)), []);
        assert!(matches!(&baseline.changes_to(&measure(10, busy))[..], [change] if change.after == 3.0));
    }
}
