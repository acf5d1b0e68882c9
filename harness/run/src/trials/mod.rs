//! Tests whether made-up values and open tests matter, by running the script again with other values and outcomes.
//!
//! `planner` chooses the trials from what the earlier ones did, and `conclusion` makes one answer of them all.

mod conclusion;
mod input;
mod open;
mod planner;
#[cfg(all(test, unix))]
mod search;
mod steering;
mod trial;

use std::{num::NonZeroUsize, thread};

use anyhow::{Context, Result};
pub use conclusion::{Conclusion, Trials};
pub use input::Input;
use memspec_core::{note, words::counted};
use planner::Plan;
pub use steering::Steering;
use sysinfo::{MemoryRefreshKind, System};
pub use trial::{Stage, Trial};

use crate::{Job, Permits, Verdict, ranks::Cast};

/// Only one trial has the job's permits and shows its output. It is the first in the conclusion.
pub fn run(job: &Job, input: &Input) -> Result<Conclusion> {
    let conclusion = conclude(job, input, Cast::new(job.ranks.clone()), |job, cast| Trial::perform(job, cast, input))?;
    let Some(cause) = conclusion.cause_to_run_whole() else { return Ok(conclusion) };
    let first = &conclusion.trials[0];
    note!("memspec: {cause}, so it is run again whole");
    let job = Job { whole: true, permits: Permits::default(), ..job.clone() };
    let whole =
        conclude(&job, input, first.cast.clone(), |job, cast| Trial::rehearse(job, Plan::default(), cast, input))?;
    Ok(if matches!(whole.verdict, Verdict::Unknown { .. }) { conclusion } else { whole })
}

fn conclude(job: &Job, input: &Input, cast: Cast, perform: impl Fn(&Job, Cast) -> Result<Trial>) -> Result<Conclusion> {
    let mut trials = Vec::new();
    // What is really written must not be there for the others to find. What is downloaded must.
    if !job.permits.writes.is_empty() && !job.permits.network {
        // Where writes cannot be kept back, a script that needs no further trial still runs.
        trials.extend(Trial::rehearse(job, Plan::default(), cast.clone(), input).ok());
        extend(job, &mut trials, input)?;
    }
    let real = perform(job, trials.first().map_or(cast, |rehearsal| rehearsal.cast.clone()))?;
    if trials.len() < 2 {
        trials = vec![real];
    } else {
        trials[0] = real;
    }
    extend(job, &mut trials, input)?;
    Ok(Conclusion::of(trials))
}

fn extend(job: &Job, trials: &mut Vec<Trial>, input: &Input) -> Result<()> {
    loop {
        let plans = planner::next(trials);
        if plans.is_empty() {
            return Ok(());
        }
        if job.progress {
            note!("memspec: trying other values and outcomes, in {}", counted(plans.len(), "more run"));
        }
        for plans in plans.chunks(width(&trials[0])) {
            let ended: Vec<_> = thread::scope(|scope| {
                let start = |plan: &Plan| {
                    let (plan, cast) = (plan.clone(), trials[0].cast.clone());
                    scope.spawn(move || Trial::rehearse(job, plan, cast, input))
                };
                let running: Vec<_> = plans.iter().map(start).collect();
                running.into_iter().map(|trial| trial.join().expect("a trial does not panic")).collect()
            });
            let ended = ended.into_iter().collect::<Result<Vec<_>>>();
            trials.extend(ended.context("the script cannot be tried with other values and outcomes")?);
        }
    }
}

/// How many trials like this one the host can run at once.
fn width(first: &Trial) -> usize {
    let Ok(mut system) = System::new() else { return 1 };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let room = system.available_memory().min(in_container) / first.steering().resident.max(1);
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    (cores / first.members().count()).min(room.try_into().unwrap_or(usize::MAX)).max(1)
}
