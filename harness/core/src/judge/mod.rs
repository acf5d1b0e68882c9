//! Runs cases on a target, and holds what it reports to their expectations and to the invariants.

mod bindings;
mod compare;
mod dispatch;
mod invariants;
mod known;
mod record;
mod terms;

use bindings::Bindings;
use dispatch::{Dispatch, NoSources};
pub use dispatch::{Sources, require_release};
pub use known::Known;
use rayon::prelude::*;
use record::{blank, record};
use terms::Terms;

use crate::{
    case::{Call, Case, Expect, Expectation, Expected, Operation, Product, Step},
    fact::{About, Fact, Gap, Role, Value},
    level::Level,
    report::{CaseReport, Cause, Failure, PeakMap, Report},
    target::{Answer, Run, Target},
};

/// A trace or a script has to fit, unless its step says otherwise.
fn must_fit(Step { line, call, expect }: &Step) -> Option<Expectation> {
    let is_unsaid = matches!(call.operation.product(), Product::Figures(About::Workload))
        && expect.facts.iter().all(|expectation| expectation.fact != Fact::Fits);
    is_unsaid.then_some(Expectation { line: *line, fact: Fact::Fits, expected: Expected::Exactly(Value::Flag(true)) })
}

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

struct Hearing {
    level: Level,
    report: CaseReport,
    bindings: Bindings,
    /// Why figures are approximate, with each cause once.
    doubts: Vec<String>,
}

/// The target's names are no longer those that the case assumes, so later steps would mean nothing.
struct Stopped;

impl Hearing {
    fn of(case: &Case, target: &dyn Target, sources: &dyn Sources) -> CaseReport {
        let level = target.level();
        let mut hearing = Self { level, report: blank(case), bindings: Bindings::default(), doubts: Vec::new() };
        let terms = Terms::of(case, level);
        hearing.report.complete = hearing.run(case, &terms, Dispatch::new(case, target, sources)).is_ok();
        if case.steps.iter().any(|step| Terms::exact(step).ask_something()) && !terms.iter().any(Terms::ask_something) {
            // It has shown nothing, and no change to the target could make it, so it neither passes nor fails the run.
            hearing.report.unsupported(case.line, "only the exact level holds what it expects");
            hearing.report.optional = true;
        }
        hearing.report.approximate = (!hearing.doubts.is_empty()).then(|| hearing.doubts.join("; "));
        hearing.report
    }

    fn run(&mut self, case: &Case, terms: &[Terms], mut run: Dispatch) -> Result<(), Stopped> {
        for (index, (step, terms)) in case.steps.iter().zip(terms).enumerate() {
            self.step(&mut run, step, terms, Some(index + 1))?;
        }
        // Whatever is left is dropped, so that a leak shows in every case.
        let call = Call { out: None, of: self.bindings.names(), operation: Operation::Del };
        let line = case.steps.last().map_or(case.line, |step| step.line);
        let last = Step { line, call, expect: Expect::default() };
        if last.call.of.is_empty() { Ok(()) } else { self.step(&mut run, &last, &Terms::exact(&last), None) }
    }

    fn step(&mut self, run: &mut dyn Run, step: &Step, terms: &Terms, number: Option<usize>) -> Result<(), Stopped> {
        let (line, Terms { call, expect, either_way }) = (&step.line, terms);
        let mut answer = run.step(call, &self.wanted(terms)).map_err(|gap| {
            self.report.steps.extend(number.map(|_| record(step, &Answer::default())));
            self.stop(*line, number, gap)
        })?;
        self.report.steps.extend(number.map(|_| record(step, &answer)));
        self.doubts.extend(answer.approximation.take().filter(|doubt| !self.doubts.contains(doubt)));

        let refusal = answer.refusal.as_ref().map(|&(refusal, _)| refusal);
        if refusal != expect.error && !either_way {
            self.report.fail(compare::refusal(expect.error, &answer).at(*line, number));
            return Err(Stopped);
        }
        let mut broken = Vec::new();
        if refusal.is_none() {
            broken.extend(invariants::sharing(call, &answer, &self.bindings, self.level));
            self.bindings.apply(call, answer.storages());
        }
        // A trace or a script reports on a device of its own, which the case's names say nothing about.
        let own_device = !call.operation.runs_on_target();
        broken.extend(invariants::figures(&answer.facts, self.bindings.is_empty() && !own_device, self.level));
        broken.into_iter().for_each(|failure| self.report.fail(failure.at(*line, number)));

        for expectation in expect.facts.iter().chain(&must_fit(step)) {
            let fact = expectation.fact;
            if let (Fact::Shares, Some(name), Some(_)) = (fact, call.subject(), answer.storage) {
                answer.facts.0.insert(fact, Ok(Value::Names(self.bindings.sharers(name, &answer.storages()))));
            }
            match answer.facts.0.get(&fact) {
                Some(Ok(found)) => {
                    if let Some(failure) = compare::fact(expectation, found, &answer.facts, &self.bindings) {
                        self.report.fail(failure.at(expectation.line, number));
                    }
                }
                Some(Err(Gap::Fault(why))) => {
                    self.report.fail(Failure::new(Cause::Fault, format!("{fact}: {why}")).at(expectation.line, number))
                }
                Some(Err(limit @ Gap::Limit(_))) => return Err(self.stop(expectation.line, number, limit.clone())),
                Some(Err(Gap::Unsupported(why))) => {
                    self.report.unsupported(expectation.line, &format!("{fact}: {why}"))
                }
                None => self.report.unsupported(expectation.line, &format!("the target does not report `{fact}`")),
            }
        }
        Ok(())
    }

    fn wanted(&self, Terms { call, expect, .. }: &Terms) -> Vec<Fact> {
        let subject = self.bindings.subject_of(call).filter(|_| expect.error.is_none());
        let standing = Fact::with_roles(&[Role::Checked, Role::Size, Role::Running, Role::Highest])
            .filter(|fact| fact.about().iter().any(|&about| about == About::Machine || Some(about) == subject));
        let expected = expect.facts.iter().map(|expectation| expectation.fact);
        let mut wanted: Vec<_> = standing.chain(expected).filter(|&fact| fact != Fact::Shares).collect();
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    fn stop(&mut self, line: u32, number: Option<usize>, gap: Gap) -> Stopped {
        match gap {
            Gap::Unsupported(why) => self.report.unsupported(line, &why),
            Gap::Limit(why) => self.report.fail(Failure::new(Cause::Limit, why).at(line, number)),
            Gap::Fault(why) => {
                let (message, log) =
                    why.split_once('\n').map_or((&*why, None), |(first, rest)| (first, Some(rest.into())));
                self.report.fail(Failure { log, ..Failure::new(Cause::Fault, message.into()) }.at(line, number))
            }
        }
        Stopped
    }
}
