//! Runs cases on a target, and holds what it reports to their expectations and to the invariants.

mod bindings;
mod changes;
mod compare;
mod dispatch;
mod hearing;
mod invariants;
mod known;
mod record;
mod terms;

use dispatch::NoSources;
pub use dispatch::{Sources, require_release};
use hearing::Hearing;
pub use known::Known;
use rayon::prelude::*;

use crate::{
    case::{Case, Step},
    fact::Fact,
    report::{CaseReport, PeakMap, Report},
    target::Target,
};

/// Runs the cases in parallel, on the current rayon pool. The report keeps their order.
///
/// `checkpoint`, `replay` and `script` steps are unsupported. The `memspec` crate's judge answers them.
pub fn run(cases: &[Case], target: &dyn Target) -> Report {
    run_with(cases, target, &NoSources)
}

pub fn run_with(cases: &[Case], target: &dyn Target, sources: &dyn Sources) -> Report {
    // A thread that waits for a step's own parallel work picks up other cases, and would then wait for its own turn.
    let together = if target.takes_turns() { cases.len() } else { 1 };
    let cases = cases.par_iter().with_min_len(together).map(|case| Hearing::of(case, target, sources)).collect();
    Report { setup: target.setup(), level: target.level(), ..Report::new(target.name(), cases) }
}

pub fn run_case(case: &Case, target: &dyn Target, sources: &dyn Sources) -> CaseReport {
    Hearing::of(case, target, sources)
}

/// Adds the allocator's segments at each case's peak. Where the peak lies is known only afterwards, and a map of every
/// step would take quadratic time, so the case is run again as far as that step.
pub fn map_peaks(report: &mut Report, cases: &[Case], target: &dyn Target) {
    report.cases.par_iter_mut().zip(cases).for_each(|(report, case)| report.peak_map = map_peak(report, case, target));
}

fn map_peak(report: &CaseReport, case: &Case, target: &dyn Target) -> Option<PeakMap> {
    let peak = Some(report.highest(Fact::Allocated)).filter(|&bytes| bytes > 0 && target.lists_segments())?;
    let last = report.steps.iter().position(|step| step.figures.get(&Fact::Allocated) == Some(&peak))?;
    let on_target = |step: &&Step| step.call.operation.runs_on_target();
    case.steps.get(last).filter(on_target)?;
    let mut run = target.start(&case.device).ok()?;
    case.steps[..=last].iter().filter(on_target).try_for_each(|step| run.step(&step.call, &[]).map(drop)).ok()?;
    Some(PeakMap { step: last + 1, segments: run.segments()? })
}
