//! What the matrix keeps of one library's report at one level.

use std::{cmp::Reverse, collections::BTreeMap, path::Path};

use memspec::{
    Level,
    report::{CaseReport, Outcome, Report},
};
use serde::{Deserialize, Serialize};

use super::costs::{self, Cost};

/// The harness carries these out itself, so they say nothing about a library.
const HARNESS_STEPS: [&str; 3] = ["checkpoint", "replay", "script"];
const ORDER: [&str; 6] = ["reference", "torch", "numpy", "mlx", "candle", "burn"];

#[derive(Serialize, Deserialize)]
pub struct Column {
    /// The target, with the first two numbers of its version.
    pub title: String,
    pub in_full: String,
    pub level: Level,
    pub subjects: BTreeMap<String, Counts>,
    /// The cases that did not pass, by reason.
    pub differences: BTreeMap<String, Counts>,
    /// Those of the reasons for which a case takes more memory than on PyTorch.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub costs: BTreeMap<String, Cost>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub unsupported: usize,
}

impl Counts {
    pub fn plus(self, other: Self) -> Self {
        let (passed, failed) = (self.passed + other.passed, self.failed + other.failed);
        Self { passed, failed, unsupported: self.unsupported + other.unsupported }
    }

    fn count(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Failed => &mut self.failed,
            Outcome::Unsupported => &mut self.unsupported,
        } += 1;
    }
}

impl Column {
    /// `pytorch` is the reference's report of the same cases.
    pub fn of(report: &Report, pytorch: &Report) -> Self {
        let release = report.setup.version.iter().flat_map(|version| version.split('.')).take(2);
        let title = format!("{} {}", report.target, release.collect::<Vec<_>>().join(".")).trim_end().into();
        let (mut subjects, mut differences) = (BTreeMap::<_, Counts>::new(), BTreeMap::<_, Counts>::new());
        for case in report.cases.iter().filter(|case| reaches_target(case)) {
            subjects.entry(subject(case)).or_default().count(case.outcome);
            let optional = || Some(format!("In an optional case, {}.", case.unsupported.as_ref()?.reason));
            if let Some(why) = case.known.clone().or_else(optional) {
                differences.entry(why).or_default().count(case.outcome);
            }
        }
        Self {
            title,
            in_full: report.target_in_full(),
            level: report.level,
            subjects,
            differences,
            costs: costs::of(report, pytorch),
        }
    }

    /// The newest release of a library comes first, and its exact level.
    pub fn rank(&self) -> (Option<usize>, Reverse<(Vec<u32>, Level)>) {
        let numbers = self.title.split([' ', '.']).filter_map(|part| part.parse().ok()).collect();
        (ORDER.iter().position(|target| self.title.starts_with(target)), Reverse((numbers, self.level)))
    }
}

fn reaches_target(case: &CaseReport) -> bool {
    case.steps.iter().any(|step| !HARNESS_STEPS.contains(&step.label.split(' ').next().unwrap_or_default()))
}

/// The folder, and whether it is the suite's or holds recorded cases.
fn subject(case: &CaseReport) -> String {
    let file = Path::new(&case.file);
    let folder = file.parent().and_then(Path::file_name).unwrap_or_default().display();
    if file.starts_with("cases") { format!("cases/{folder}") } else { format!("recorded {folder}") }
}
