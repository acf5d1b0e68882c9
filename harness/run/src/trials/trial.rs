//! One run of the script, and what it did with made-up values.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    process::Stdio,
};

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::TempDir;

use super::{input::Input, planner::Plan};
use crate::{
    Job, Launched, Permits, Scratch, Verdict,
    journal::{Entry, Figures, Journal},
    launch,
    verdict::Ending,
};

/// What sets one launch of a job apart from the others.
pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub permits: &'a Permits,
    /// Whether the user sees its output, its progress and its files.
    pub is_shown: bool,
    pub input: Stdio,
}

/// As the probe's `steering` reports it. A site is a file and a line.
#[derive(Debug, Default, Deserialize)]
pub struct Steering {
    /// By site, the most bytes that were requested between a use there and the next use.
    pub uses: BTreeMap<String, u64>,
    /// By site, a name for it that outlasts a move of its line.
    pub anchors: BTreeMap<String, String>,
    pub last_use: Option<String>,
    /// With the latest last.
    pub tests: Vec<Test>,
    /// Whether the script failed, if it did, by its own choice.
    pub is_deliberate: bool,
    /// All the bytes that it requested, which tell how far it got.
    pub reach: u64,
    /// The most host memory that it took.
    pub resident: u64,
}

#[derive(Debug, Deserialize)]
pub struct Test {
    /// Names the instruction.
    pub key: String,
    pub site: String,
    /// Whether it is in no installed library.
    pub is_users: bool,
    /// With the first first.
    pub outcomes: Vec<bool>,
    pub last: bool,
}

pub struct Trial {
    pub plan: Plan,
    pub verdict: Verdict,
    /// Whether the script ended in an error other than a lack of memory, for which the stand-ins may be to blame.
    pub has_failed: bool,
    pub journal: Journal,
    pub blocked: Vec<String>,
    pub scratch: Option<Scratch>,
    /// It holds the snapshot.
    _folder: TempDir,
}

impl Trial {
    pub(super) fn perform(job: &Job) -> Result<Self> {
        // Outside the terminal's own process group, reading from it would suspend the script.
        let input = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        Self::run(job, Stage { plan: &Plan::default(), permits: &job.permits, is_shown: true, input })
    }

    pub(super) fn rehearse(job: &Job, plan: Plan, input: &Input) -> Result<Self> {
        Self::run(job, Stage { plan: &plan, permits: &Permits::default(), is_shown: false, input: input.open()? })
    }

    fn run(job: &Job, stage: Stage) -> Result<Self> {
        let folder = TempDir::with_prefix("memspec-").context("cannot make a temporary folder")?;
        let plan = stage.plan.clone();
        // Other values may end the training before its first step, which only takes less.
        let steps = job.steps.filter(|_| plan == Plan::default());
        let Launched { ending, blocked, scratch } = launch::launch(job, stage, folder.path())?;
        let journal = Journal::read(folder.path())?;
        let verdict = Verdict::of(ending, &journal, steps).given_room(journal.main().figures());
        let has_failed = matches!(verdict, Verdict::Unknown { .. })
            && journal.entries.values().all(|entry| entry.unknown.is_none())
            && matches!(ending, Ending::Exited(status) if !status.success() || !journal.main().errors.is_empty());
        Ok(Self { plan, verdict, has_failed, journal, blocked, scratch, _folder: folder })
    }

    pub fn entry(&self) -> &Entry {
        self.journal.main()
    }

    pub fn figures(&self) -> &Figures {
        self.entry().figures()
    }

    pub fn steering(&self) -> &Steering {
        &self.figures().steering
    }

    pub fn has_read(&self) -> bool {
        !self.steering().uses.is_empty()
    }

    pub fn is_judged(&self) -> bool {
        !matches!(self.verdict, Verdict::Unknown { .. })
    }

    /// Whether it is unknown for a reason that no other values would remove.
    pub fn is_inconclusive(&self) -> bool {
        !self.is_judged() && !self.has_failed
    }

    /// The first site after which it requested more than the other trial did.
    pub fn exceeds(&self, other: &Self) -> Option<&String> {
        let is_more =
            |(site, bytes): &(&String, &u64)| other.steering().uses.get(*site).is_some_and(|less| less < bytes);
        self.steering().uses.iter().find(is_more).map(|(site, _)| site)
    }

    /// The test whose last outcome is taken to have made it fail.
    pub fn culprit(&self) -> Option<&Test> {
        let Steering { tests, is_deliberate, .. } = self.steering();
        let flipped = tests.iter().rfind(|test| self.plan.flipped.contains(&test.key));
        flipped.or(tests.last().filter(|_| *is_deliberate)).filter(|_| self.has_failed)
    }
}
