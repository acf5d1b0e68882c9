//! One run of the script, and what it did with made-up values.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
    ptr,
};

use anyhow::{Context, Result};
use memspec_core::{note, words::ranges};
use tempfile::TempDir;

use super::{
    input::Input,
    planner::Plan,
    steering::{Requested, Steering, Test},
};
use crate::{
    Job, Launched, Permits, Scratch, Verdict, folders,
    journal::{Entry, Journal},
    launch,
    ranks::{self, Cast, Gathering, Layout, Rank, Start, crowding, singled_out, spread},
    verdict::Ending,
};

/// What sets one launch of a job apart from the others.
pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub cast: &'a Cast,
    pub permits: &'a Permits,
    /// Whether the user sees its output, its progress and its files.
    pub is_shown: bool,
    pub input: Stdio,
}

pub struct Trial {
    pub plan: Plan,
    pub cast: Cast,
    pub verdict: Verdict,
    /// Whether the script ended in an error other than a lack of memory, for which the stand-ins may be to blame.
    pub has_failed: bool,
    pub journal: Journal,
    pub blocked: Vec<String>,
    pub scratch: Option<Scratch>,
    gathering: Gathering,
    /// That of all its ranks.
    steering: Steering,
    /// It holds the snapshots.
    _folder: TempDir,
}

impl Trial {
    pub(super) fn perform(job: &Job, cast: Cast, kept: &Input) -> Result<Self> {
        Self::recast(job, cast, |cast| {
            // Outside the terminal's own process group, reading from it would suspend the script.
            let input = if job.quiet || io::stdin().is_terminal() { kept.open()? } else { Stdio::inherit() };
            let trial = Self::run(
                job,
                Stage { plan: &Plan::default(), cast, permits: &job.permits, is_shown: !job.quiet, input },
            )?;
            if let Some(next) = trial.gathering.recast.as_ref().filter(|_| !job.quiet) {
                note!("memspec: starting again, {}", next.news(cast, trial.layout()));
            }
            Ok(trial)
        })
    }

    pub(super) fn rehearse(job: &Job, plan: Plan, cast: Cast, input: &Input) -> Result<Self> {
        let permits = &Permits::default();
        Self::recast(job, cast, |cast| {
            Self::run(job, Stage { plan: &plan, cast, permits, is_shown: false, input: input.open()? })
        })
    }

    /// Launches the job until it has the ranks and the cards that it needs.
    fn recast(job: &Job, mut cast: Cast, run: impl Fn(&Cast) -> Result<Self>) -> Result<Self> {
        loop {
            let mut trial = run(&cast)?;
            match trial.gathering.recast.take() {
                Some(next) => cast = next,
                None if trial.may_want_launcher(job) => {
                    cast.start = Start::Scouting(trial.entry().python.clone());
                    let (plan, permits) = (&Plan::default(), &Permits::default());
                    let stage = Stage { plan, cast: &cast, permits, is_shown: false, input: Stdio::null() };
                    let Some(next) = Self::run(job, stage)?.gathering.recast else {
                        trial.cast.start = Start::Alone;
                        return Ok(trial);
                    };
                    if !job.quiet {
                        note!("memspec: the command expects a launcher, so it is started once for each card");
                    }
                    cast = next;
                }
                None => return Ok(trial),
            }
            if let Some(kept) = trial.scratch.and_then(|scratch| scratch.folder) {
                let _ = folders::remove(&kept);
            }
        }
    }

    fn may_want_launcher(&self, job: &Job) -> bool {
        let is_on_one = self.entry().figures().cards.iter().filter(|card| card.is_used()).count() <= 1;
        let is_alone = self.layout().is_none_or(|layout| layout.world() == 1 && !self.gathering.is_launched);
        let has_python = self.entry().python.is_absolute() && self.gathering.impasse.is_none();
        job.gpus.is_some_and(|gpus| gpus.get() > 1)
            && self.cast.start == Start::Untried
            && is_on_one
            && is_alone
            && has_python
    }

    fn run(job: &Job, stage: Stage) -> Result<Self> {
        let folder = TempDir::with_prefix("memspec-").context("cannot make a temporary folder")?;
        let (plan, cast) = (stage.plan.clone(), stage.cast.clone());
        // Other values may end the training before its first step, which only takes less.
        let steps = job.steps.filter(|_| plan == Plan::default());
        let Launched { ending, blocked, scratch, mut gathering } = launch::launch(job, stage, folder.path())?;
        let mut journal = Journal::read(folder.path())?;
        let sorting = gathering.layout.as_ref().map(|layout| singled_out::of(&journal, layout)).unwrap_or_default();
        gathering.layout.iter_mut().for_each(|layout| layout.sorts = sorting.sorts.clone());
        let verdict = match (&gathering.layout, &gathering.impasse) {
            (Some(layout), _) => {
                let crowding = crowding::apply(&mut journal, layout, job.gpu.profile().context);
                let crowded = crowding.and_then(|crowding| cast.crowded(crowding));
                let wider = spread::widened(&cast, &journal, layout).filter(|_| gathering.is_launched);
                let missed = sorting.missed(layout);
                let site = sorting.site.as_ref().filter(|_| !missed.is_empty());
                let sorted = site.and_then(|site| cast.singling_out(&missed, site, layout.world()));
                let sorted = sorted.filter(|_| gathering.is_launched);
                gathering.recast = gathering.recast.take().or(sorted).or(crowded).or(wider);
                match (ranks::verdict::of(ending, &journal, gathering.impasse.as_deref(), layout, steps), site) {
                    (Verdict::Fits, Some(site)) => Verdict::unknown(format!(
                        "the test at {site} singles out ranks that were not run; --ranks {} runs them",
                        ranges(&missed).replace(' ', "")
                    )),
                    (verdict, _) => verdict,
                }
            }
            (None, Some(impasse)) if journal.entries.values().all(|entry| entry.errors.is_empty()) => {
                Verdict::unknown(impasse)
            }
            (None, _) => Verdict::of(ending, &journal, steps),
        };
        let has_erred = journal.entries.values().any(|entry| entry.rank.is_some() && !entry.errors.is_empty())
            || !journal.main().errors.is_empty()
            || gathering.impasse.is_some();
        let has_failed = matches!(verdict, Verdict::Unknown { .. })
            && journal.entries.values().all(|entry| entry.unknown.is_none())
            && matches!(ending, Ending::Exited(status) if !status.success() || has_erred);
        let mut steering = journal.main().figures().steering.clone();
        let others = journal.ranks().filter(|(_, entry)| !ptr::eq(*entry, journal.main()));
        let is_whole = gathering.layout.as_ref().is_none_or(|layout| layout.ranks.len() as u64 == layout.world());
        let is_understood = |test: &Test| is_whole || !test.is_users || sorting.explained.contains(&test.key);
        others.for_each(|(_, entry)| steering.absorb(&entry.figures().steering, is_understood));
        Ok(Self { plan, cast, verdict, has_failed, journal, blocked, scratch, gathering, steering, _folder: folder })
    }

    /// Of one process that was launched elsewhere.
    #[cfg(test)]
    pub(super) fn of_entry(plan: Plan, entry: Entry, verdict: Verdict) -> Self {
        Self {
            plan,
            cast: Cast::default(),
            has_failed: verdict != Verdict::DoesNotFit && !entry.errors.is_empty(),
            verdict,
            steering: entry.figures().steering.clone(),
            journal: Journal { entries: [(String::new(), entry)].into(), ..Journal::default() },
            blocked: Vec::new(),
            scratch: None,
            gathering: Gathering::default(),
            _folder: TempDir::new().unwrap(),
        }
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.gathering.layout.as_ref()
    }

    pub fn entry(&self) -> &Entry {
        self.journal.main()
    }

    /// Its ranks, or else its one process as rank 0.
    pub fn members(&self) -> impl Iterator<Item = (Rank, &Entry)> {
        let alone = self.journal.ranks().next().is_none().then(|| (0, self.entry()));
        self.journal.ranks().chain(alone)
    }

    pub fn assumptions(&self) -> Vec<String> {
        let sampled = self.layout().filter(|layout| (layout.ranks.len() as u64) < layout.world()).map(|layout| {
            let ran = ranges(&Vec::from_iter(layout.ranks.iter().copied()));
            format!(
                "the ranks that were not run take no more than those that stand for them; of {}, these ran: {ran}",
                layout.world()
            )
        });
        let alone =
            (self.cast.start == Start::Alone).then(|| "the command is meant to use only one of its cards".into());
        let own = self.members().flat_map(|(_, entry)| entry.assumptions.clone());
        sampled.into_iter().chain(alone).chain(own).collect()
    }

    pub fn steering(&self) -> &Steering {
        &self.steering
    }

    pub fn has_read(&self) -> bool {
        !self.steering().uses.is_empty()
    }

    /// Whether it was cut short anywhere.
    pub fn has_skipped(&self) -> bool {
        self.members().any(|(_, entry)| !entry.skipped.is_empty())
    }

    pub fn keeps_more_and_more(&self) -> bool {
        self.members().flat_map(|(_, entry)| &entry.figures().cards).any(|card| card.growth.is_some())
    }

    /// The site of a count that was estimated.
    pub fn estimate(&self) -> Option<&String> {
        self.members().find_map(|(_, entry)| entry.figures().loops.estimated.first())
    }

    pub fn has_draws(&self) -> bool {
        self.members().any(|(_, entry)| entry.figures().loops.has_draws)
    }

    /// Whether some of its branches are taken at no set times.
    pub fn is_chancy(&self) -> bool {
        self.plan.is_sparing || self.steering().tests.iter().any(|test| test.is_gate && test.is_open)
    }

    pub fn has_trained(&self) -> bool {
        self.entry().figures().steps.is_some_and(|steps| steps > 0)
    }

    pub fn is_judged(&self) -> bool {
        !matches!(self.verdict, Verdict::Unknown { .. })
    }

    /// Whether it is unknown for a reason that no other values would remove.
    pub fn is_inconclusive(&self) -> bool {
        !self.is_judged() && !self.has_failed
    }

    /// The first site after which it requested more than the other trial did. More rounds of the same do not count,
    /// unless they raise the peak.
    pub fn exceeds(&self, other: &Self) -> Option<&String> {
        let is_higher = self.entry().figures().peaks().0 > other.entry().figures().peaks().0;
        let is_more = |(site, more): &(&String, &Requested)| {
            let less = other.steering().uses.get(*site).filter(|less| less.bytes < more.bytes);
            less.is_some_and(|less| is_higher || less.requests == more.requests)
        };
        self.steering().uses.iter().find(is_more).map(|(site, _)| site)
    }
}
