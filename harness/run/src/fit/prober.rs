//! Runs a command with the numbers that a search asks for, and keeps the runs for the next search.

use std::{ffi::OsString, ops::RangeInclusive};

use anyhow::{Context, Result};
use memspec_confine::Permits;
use memspec_core::golden::Tolerance;

use super::{
    PLACEHOLDER, Run, Summary,
    foresight::Foresight,
    search::{End, Finding, Move, Search},
    text,
};
use crate::{job::Job, judge::Verdict, measure, schedule::Schedule};

pub(super) struct Prober<'a> {
    /// Its permits go to the first launch that can use them.
    pub job: Job,
    pub bounds: RangeInclusive<u64>,
    pub step: u64,
    pub say: &'a dyn Fn(String),
    pub foresight: Foresight,
    pub runs: Vec<Run>,
    /// Of the run that last raised a search's lower end, with what its verdict takes for granted.
    pub largest: Option<(Schedule, Vec<String>)>,
}

impl Prober<'_> {
    /// For the largest number that leaves this much headroom.
    pub fn search(&mut self, margin: Option<Tolerance>) -> Result<End> {
        let mut search = Search::new(self.bounds.clone(), self.step);
        let mut earlier = Vec::from_iter(&self.runs);
        earlier.sort_by_key(|run| run.value);
        earlier.into_iter().for_each(|run| search.record(run.value / self.step, finding(&run.summary, margin)));
        loop {
            match search.next(|numbers| self.foresight.last_to_fit(numbers, |capacity| kept(margin, capacity))) {
                Move::Run(number) => search.record(number, self.run(number, margin)?),
                Move::Stop(end) => return Ok(end),
            }
        }
    }

    fn run(&mut self, number: u64, margin: Option<Tolerance>) -> Result<Finding> {
        let value = number.checked_mul(self.step).context("no limit was found; give --max")?;
        (self.say)(format!("run {}, with {value}", self.runs.len() + 1));
        let schedule = Job { command: with_value(&self.job.command, value), ..self.job.clone() }.launch()?;
        if schedule.has_acted() {
            self.job.permits = Permits::default();
        }
        let (measurement, requirements) = measure::with_needs(&schedule)?;
        let run = Run { value, summary: Summary::of(&measurement) };
        (self.say)(text::progress(&run));
        let found = finding(&run.summary, margin);
        if measurement.verdict == Verdict::Fits {
            self.foresight.learn(number, &measurement.devices, requirements);
        }
        if matches!(found, Finding::Fits { .. }) {
            self.largest = Some((schedule, measurement.assumptions));
        }
        self.runs.push(run);
        Ok(found)
    }
}

pub fn with_value(command: &[OsString], value: u64) -> Vec<OsString> {
    let filled = |word: &OsString| word.to_str().map(|word| word.replace(PLACEHOLDER, &value.to_string()).into());
    command.iter().map(|word| filled(word).unwrap_or(word.clone())).collect()
}

fn kept(margin: Option<Tolerance>, capacity: u64) -> u64 {
    margin.map_or(0, |margin| margin.bytes_of(capacity))
}

fn finding(run: &Summary, margin: Option<Tolerance>) -> Finding {
    match (&run.verdict, run.peak_allocated.zip(run.needs).zip(run.headroom)) {
        (Verdict::Fits, Some(((allocated, needs), headroom))) => {
            // Waste grows too, though in a small run most of it is the rounding of a few segments.
            let used_share = (allocated as f64 / needs.max(1) as f64).clamp(0.9, 1.0);
            let fits = |spare| Finding::Fits { allocated, spare: (spare as f64 * used_share) as u64 };
            headroom.checked_sub(kept(margin, run.capacity)).map_or(Finding::DoesNotFit, fits)
        }
        (Verdict::DoesNotFit, _) => Finding::DoesNotFit,
        _ if run.lacks_room_for_gaps => Finding::DoesNotFit,
        _ => Finding::Unknown,
    }
}
