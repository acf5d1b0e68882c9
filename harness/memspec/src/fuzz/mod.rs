//! Looks for programs on which a target and the reference disagree.
//!
//! proptest draws only dice rolls. A [`Builder`] reads them as steps that suit the tensors alive at that point, and notes
//! the reference's facts as expectations. So any rolls give a well-formed case, however they are shrunk, and judging it is
//! the judge's ordinary job.

mod allocator;
mod builder;
mod dice;
mod finding;
mod models;
mod pinned;
mod sparse;
mod subject;
mod tensors;
mod training;
mod views;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use builder::Builder;
use dice::Dice;
pub use finding::Finding;
use memspec_reference::Release;
use proptest::{
    collection::vec,
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngAlgorithm, TestError, TestRng, TestRunner},
};
use rayon::prelude::*;
use serde::Serialize;
pub use subject::Subject;

use crate::{
    Level,
    case::Case,
    judge::{self, Known},
    report::{CaseReport, Outcome},
    target::Target,
};

/// Programs run in parallel in batches of this many, and are counted in order, so a seed always gives the same result.
const BATCH: u64 = 256;
const MAX_SHRINK_STEPS: u32 = 100_000;
/// How many different programs the target is asked about in shrinking the rolls.
const MAX_SHRINK_RUNS: usize = 400;

/// What a search exercised, and what it found.
#[derive(Debug, Default, Serialize)]
pub struct Search {
    pub target: String,
    pub level: Level,
    pub seed: u64,
    pub programs: BTreeMap<Subject, Programs>,
    /// The steps that the target carried out, by operation.
    pub steps: BTreeMap<&'static str, Steps>,
    /// Those of them that made or read a tensor of a special kind.
    pub kinds: BTreeMap<&'static str, Steps>,
    pub finding: Option<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Programs {
    pub agreed: u64,
    /// They agreed as far as they went, but the target lacked a step or a fact.
    pub unsupported: u64,
    /// They first failed in a way that the target's known differences describe.
    pub known: u64,
    pub disagreed: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Steps {
    pub succeeded: u64,
    pub refused: u64,
}

/// Tries `count` programs, taking the subjects in turn, and stops at the first disagreement.
pub fn search(target: &dyn Target, subjects: &[Subject], seed: u64, count: u64, progress: impl Fn(u64)) -> Search {
    search_past(&Known::default(), target, subjects, seed, count, progress)
}

/// As [`search`], but it goes on past the differences that are known.
pub fn search_past(
    known: &Known,
    target: &dyn Target,
    subjects: &[Subject],
    seed: u64,
    count: u64,
    progress: impl Fn(u64),
) -> Search {
    let is_new = |report: &CaseReport| report.outcome == Outcome::Failed && !known.explains(report, target);
    let mut search = Search { target: target.name().into(), level: target.level(), seed, ..Search::default() };
    let subject = |number: u64| subjects[(number % subjects.len() as u64) as usize];
    for first in (0..count).step_by(BATCH as usize) {
        let trial = |number| {
            let Builder { case, kinds, .. } =
                program(target.release(), subject(number), &draw(seed, number).1.current());
            (number, judge::run_case(&case, target), case, kinds)
        };
        let trials: Vec<_> = (first..count.min(first.saturating_add(BATCH))).into_par_iter().map(trial).collect();
        for (number, report, case, kinds) in trials {
            search.count(subject(number), &case, &kinds, &report, is_new(&report));
            if is_new(&report) {
                let (case, report) = shrink(target, &is_new, subject(number), seed, number).unwrap_or((case, report));
                let target = format!("{}{}", search.target, search.level.remark());
                search.finding = Some(Finding::new(format!("fuzz-{seed}-{number}"), &target, &case, &report));
                return search;
            }
            progress(number + 1);
        }
    }
    search
}

impl Search {
    /// A search that compared nothing has shown nothing.
    pub fn holds(&self) -> bool {
        self.finding.is_none() && !self.steps.is_empty()
    }

    fn count(&mut self, subject: Subject, case: &Case, kinds: &[Vec<&'static str>], report: &CaseReport, is_new: bool) {
        let programs = self.programs.entry(subject).or_default();
        *match report.outcome {
            Outcome::Passed => &mut programs.agreed,
            Outcome::Unsupported => &mut programs.unsupported,
            Outcome::Failed if is_new => &mut programs.disagreed,
            Outcome::Failed => &mut programs.known,
        } += 1;
        let answered = report.steps.len().saturating_sub(usize::from(!report.complete));
        for (step, kinds) in case.steps[..answered].iter().zip(kinds) {
            let count = |steps: &mut Steps| {
                *if step.expect.error.is_some() { &mut steps.refused } else { &mut steps.succeeded } += 1;
            };
            count(self.steps.entry(step.call.operation.name()).or_default());
            kinds.iter().for_each(|kind| count(self.kinds.entry(kind).or_default()));
        }
    }
}

/// The dice for a case's device, and for each of its moves.
type Rolls = (Dice, Vec<Dice>);

fn draw(seed: u64, number: u64) -> (TestRunner, impl ValueTree<Value = Rolls>) {
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed, number, 0, 0].map(u64::to_le_bytes).concat());
    let config =
        ProptestConfig { max_shrink_iters: MAX_SHRINK_STEPS, failure_persistence: None, ..ProptestConfig::default() };
    let mut runner = TestRunner::new_with_rng(config, rng);
    let tree = (Dice::strategy(), vec(Dice::strategy(), 1..40)).new_tree(&mut runner).expect("no roll is rejected");
    (runner, tree)
}

/// `release` is the target's, so that the reference follows the same PyTorch.
fn program(release: Option<Release>, subject: Subject, (device, moves): &Rolls) -> Builder {
    let mut builder = Builder::new(subject, subject.device(&mut device.clone(), release));
    // A module is far slower to build than a tensor.
    let count = if subject == Subject::Models { moves.len().div_ceil(10) } else { moves.len() };
    for mut dice in moves[..count].iter().cloned() {
        builder.next_id = dice.id;
        subject.play(&mut builder, &mut dice);
    }
    builder
}

/// `None` if the disagreement does not repeat.
fn shrink(
    target: &dyn Target,
    is_new: &dyn Fn(&CaseReport) -> bool,
    subject: Subject,
    seed: u64,
    number: u64,
) -> Option<(Case, CaseReport)> {
    // Most changes to the rolls leave the program as it was, and the target need not be asked again.
    let verdicts = RefCell::new(HashMap::new());
    let agrees = |rolls: Rolls| {
        let case = program(target.release(), subject, &rolls).case;
        let text = format!("{:?}", (&case.device, case.steps.iter().map(|step| &step.call).collect::<Vec<_>>()));
        let affordable = verdicts.borrow().len() < MAX_SHRINK_RUNS;
        let disagrees = || affordable && is_new(&judge::run_case(&case, target));
        if *verdicts.borrow_mut().entry(text).or_insert_with(disagrees) {
            Err(TestCaseError::fail("disagrees"))
        } else {
            Ok(())
        }
    };
    let (mut runner, tree) = draw(seed, number);
    let Err(TestError::Fail(_, smallest)) = runner.run_one(tree, agrees) else { return None };
    let disagreeing = |program: Builder| {
        let report = judge::run_case(&program.case, target);
        is_new(&report).then_some((program, report))
    };
    // One move can make several steps, and some steps only pass a tensor on, so steps are then dropped one by one.
    let (mut program, mut report) = disagreeing(program(target.release(), subject, &smallest))?;
    while let Some(shorter) =
        Vec::from_iter(program.removable()).into_iter().rev().find_map(|index| disagreeing(program.without(index)))
    {
        (program, report) = shorter;
    }
    Some((program.case, report))
}
