//! Known differences: the cases that a target is known not to pass, each with its reason.

mod bless;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::{
    case::{Mistake, Operation},
    fact::Fact,
    level::Level,
    report::{CaseReport, Cause, Failure, Outcome, Report, Setup},
    target::Target,
    words,
    yaml::{self, Content, Error, Node},
};

#[derive(Default)]
pub struct Known(Vec<Difference>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Difference {
    why: String,
    /// The only level at which it is a difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<Level>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<String>,
    /// With `fact`, it stands for every program whose first failure is of such a fact, at such an operation.
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Texts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fact: Option<Texts>,
    /// Names, by the last parts of their file's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<BTreeMap<PathBuf, Vec<String>>>,
    /// Stands for every case that is unsupported for a reason with one of these texts in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    unsupported: Option<Texts>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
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

    fn has(&self, text: &str) -> bool {
        self.iter().any(|it| it == text)
    }
}

impl Known {
    pub fn add(&mut self, file: &Path) -> Result<()> {
        self.0.extend(Self::parse(file, &read(file)?)?.0);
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
        let differences: Vec<_> = self.of(&report.setup, report.level).collect();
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

    /// Whether a program that no list names fails in a way that one describes.
    pub fn explains(&self, program: &CaseReport, target: &dyn Target) -> bool {
        self.of(&target.setup(), target.level()).any(|difference| difference.describes(program))
    }

    fn of(&self, setup: &Setup, level: Level) -> impl Iterator<Item = &Difference> + use<'_> {
        let version = release(setup.version.as_deref().unwrap_or_default());
        self.0.iter().filter(move |difference| difference.is_in(&version, level))
    }
}

impl Difference {
    fn read(node: &Node) -> yaml::Result<Self> {
        let difference: Self = node.read()?;
        let listed = |texts: &Option<Texts>| Vec::from_iter(texts.iter().flat_map(Texts::iter).cloned());
        // An invariant has several words.
        let facts = listed(&difference.fact).into_iter().filter(|fact| !fact.contains(' ')).collect();
        for (what, given, valid, other) in
            [("step", listed(&difference.step), Operation::VARIANTS, "loop"), ("fact", facts, Fact::VARIANTS, "error")]
        {
            if let Some(word) = given.iter().find(|&word| word != other && !valid.contains(&word.as_str())) {
                return Err(Error::at(node.line, words::unknown(what, word, valid.iter().chain([&other]))));
            }
        }
        let problem = match &difference {
            Self { why, .. } if why.trim().is_empty() => "`why` is empty",
            Self { step, fact, .. } if step.is_some() != fact.is_some() => "`step` and `fact` go together",
            Self { cases, step, unsupported, .. } if (cases.is_some() || step.is_some()) == unsupported.is_some() => {
                "a difference has either `cases` or `unsupported`, or else a `step` and a `fact`"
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
        match (&self.cases, &self.unsupported, &case.unsupported) {
            // A listed case that comes to fail in another way has a new difference.
            (Some(cases), ..) => {
                cases.iter().any(|(end, names)| names.contains(&case.name) && is_file(end))
                    && (self.step.is_none() || case.outcome == Outcome::Passed || self.describes(case))
            }
            (_, Some(texts), Some(gap)) => {
                case.outcome == Outcome::Unsupported && texts.iter().any(|text| gap.reason.contains(text))
            }
            _ => self.describes(case),
        }
    }

    fn describes(&self, case: &CaseReport) -> bool {
        let (Some(steps), Some(facts), Some((step, fact))) = (&self.step, &self.fact, first_failure(case)) else {
            return false;
        };
        steps.has(step) && facts.has(fact)
    }
}

/// Its operation, and its fact or invariant. An adapter that broke has none.
fn first_failure(case: &CaseReport) -> Option<(&str, &str)> {
    let failure = case.failures.first().filter(|_| case.failures.iter().all(|it| it.cause != Cause::Fault))?;
    let label = failure.step.map_or(Some("del"), |number| Some(&case.steps.get(number - 1)?.label))?;
    Some((label.split(' ').next()?, failure.fact.as_ref().or(failure.invariant.as_ref())?))
}

fn read(file: &Path) -> Result<String> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// `2.16.0+cu132` is `[2, 16, 0]`.
fn release(version: &str) -> Vec<u64> {
    let numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}
