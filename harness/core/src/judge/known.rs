//! Known differences: the cases that a target is known not to pass, each with its reason.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{
    case::Mistake,
    level::Level,
    report::{CaseReport, Cause, Failure, Outcome, Report},
    yaml::{self, Content, Error, Node},
};

#[derive(Default)]
pub struct Known(Vec<Difference>);

#[derive(Deserialize)]
struct Difference {
    why: String,
    /// Names, by the last parts of their file's path.
    cases: Option<BTreeMap<PathBuf, Vec<String>>>,
    /// Stands for every case that is unsupported for a reason with one of these texts in it.
    unsupported: Option<Texts>,
    since: Option<String>,
    before: Option<String>,
    /// The only level at which it is a difference.
    level: Option<Level>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text or a list of them")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    fn iter(&self) -> impl Iterator<Item = &String> {
        match self {
            Self::One(text) => std::slice::from_ref(text).iter(),
            Self::Many(texts) => texts.iter(),
        }
    }
}

impl Known {
    pub fn add(&mut self, file: &Path) -> Result<()> {
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        self.0.extend(Self::parse(file, &encoding_rs::UTF_8.decode(&bytes).0)?.0);
        Ok(())
    }

    /// `file` names the list in errors.
    pub fn parse(file: &Path, text: &str) -> Result<Self, Mistake> {
        let list = |node: yaml::Result<Node>| match node? {
            Node { content: Content::List(entries), .. } => entries.iter().map(Difference::read).collect(),
            other => Err(other.mismatch("a list of differences, each after a `- `")),
        };
        let lists: yaml::Result<Vec<Vec<_>>> = yaml::documents(text).map(list).collect();
        let lists = lists.map_err(|error| Mistake::of(file, text, error))?;
        Ok(Self(lists.into_iter().flatten().collect()))
    }

    /// Marks the cases that differ as the list says, and fails those that it names though they pass.
    pub fn apply(&self, report: &mut Report) {
        let version = release(report.setup.version.as_deref().unwrap_or_default());
        let differences: Vec<_> = self.0.iter().filter(|difference| difference.is_in(&version, report.level)).collect();
        for case in report.cases.iter_mut().filter(|_| !differences.is_empty()) {
            let file = fs::canonicalize(&case.file).unwrap_or_else(|_| case.file.clone().into());
            let Some(difference) = differences.iter().find(|difference| difference.covers(case, &file)) else {
                continue;
            };
            if case.outcome == Outcome::Passed {
                let failure = Failure::new(Cause::Known, "it passes, but is listed as a known difference".into());
                case.fail(Failure { reason: Some(difference.why.clone()), ..failure }.at(case.line, None));
            } else if case.failures.iter().all(|failure| failure.cause != Cause::Fault) {
                case.known = Some(difference.why.clone());
            }
        }
        report.recount();
    }
}

impl Difference {
    fn read(node: &Node) -> yaml::Result<Self> {
        let difference: Self = node.read()?;
        let problem = match &difference {
            Self { why, .. } if why.trim().is_empty() => "`why` is empty",
            Self { cases, unsupported, .. } if cases.is_some() == unsupported.is_some() => {
                "a difference has either `cases` or `unsupported`"
            }
            Self { unsupported: Some(texts), .. } if texts.iter().any(|text| text.trim().is_empty()) => {
                "`unsupported` is empty"
            }
            Self { since, before, .. } if since.iter().chain(before).any(|text| release(text).is_empty()) => {
                "a version starts with a number"
            }
            _ => return Ok(difference),
        };
        Err(Error::at(node.line, problem))
    }

    fn is_in(&self, version: &[u64], level: Level) -> bool {
        let reached = |bound: &String| version >= &release(bound)[..];
        self.level.is_none_or(|only| only == level)
            && self.since.as_ref().is_none_or(reached)
            && !self.before.as_ref().is_some_and(reached)
    }

    fn covers(&self, case: &CaseReport, file: &Path) -> bool {
        let is_file = |end| file.ends_with(end) || Path::new(&case.file).ends_with(end);
        let is_named = self.cases.iter().flatten().any(|(end, names)| names.contains(&case.name) && is_file(end));
        let gap = case.unsupported.as_ref().filter(|_| case.outcome == Outcome::Unsupported);
        is_named
            || gap
                .zip(self.unsupported.as_ref())
                .is_some_and(|(gap, texts)| texts.iter().any(|text| gap.reason.contains(text)))
    }
}

/// `2.16.0+cu132` is `[2, 16, 0]`.
fn release(version: &str) -> Vec<u64> {
    let numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}
