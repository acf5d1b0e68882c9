//! Finds the largest number with which a command fits.
//!
//! `search` chooses the numbers, helped by `foresight`, which plays the runs so far with their sizes grown.

mod foresight;
mod growth;
mod search;
pub mod text;

use std::{ffi::OsString, num::NonZeroU64};

use anyhow::{Context, Result, ensure};
use foresight::Foresight;
use memspec_confine::Permits;
use memspec_core::{gpu::Profile, note};
use search::{End, Finding, HIGHEST, MAX_RUNS, Move, Search, gcd};
use serde::Serialize;

use crate::{
    job::Job,
    judge::Verdict,
    launch, measure,
    result::{DeviceRun, Measurement},
};

/// It stands for the number, wherever it is in the command.
pub const PLACEHOLDER: &str = "{}";

/// The numbers that may be tried.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    pub min: u64,
    pub max: Option<u64>,
    /// Each is a multiple of this.
    pub step: NonZeroU64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Fit {
    /// It was run and fits. The next was run and does not, unless this is the last in the range.
    pub largest: Option<u64>,
    pub ending: Stop,
    /// The same in words.
    pub reason: String,
    pub simulated_gpu: Profile,
    /// What the verdict of the largest number to fit takes for granted.
    pub assumptions: Vec<String>,
    /// In the order in which they were made.
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Found,
    AtBound,
    NoneFits,
    Unknown,
}

/// The figures are those of the worst card.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub value: u64,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub peak_allocated: Option<u64>,
    pub needs: Option<u64>,
    pub headroom: Option<u64>,
    pub uncertainty: Option<u64>,
    pub communication: u64,
    pub ooms: u64,
    pub approximate: Vec<String>,
}

/// The job's runs are quiet, and none that fails is repeated with more room.
///
/// One launch in all uses the permits. What it downloads is there for the others, so it is in the first run. What it
/// only writes must not be, so it is then the last launch, with the largest number that fits.
pub fn fit(job: &Job, range: Range) -> Result<Fit> {
    let has_placeholder = |word: &OsString| word.to_str().is_some_and(|word| word.contains(PLACEHOLDER));
    ensure!(
        job.command.iter().any(has_placeholder),
        "put {PLACEHOLDER} where the number goes, as in `memspec fit -- python train.py --batch-size {PLACEHOLDER}`"
    );
    let step = range.step.get();
    ensure!(range.max.unwrap_or(range.min).max(step) < HIGHEST, "a bound or the step is too large");
    let bounds = range.min.div_ceil(step)..=range.max.map_or(HIGHEST, |max| max / step);
    ensure!(range.max.is_none_or(|max| range.min <= max), "no number lies between the bounds: --min is above --max");
    ensure!(!bounds.is_empty(), "no multiple of {step} lies between the bounds");

    let (early, late) = (job.permits.clone(), Permits::default());
    let (mut early, late) = if job.permits.network { (early, late) } else { (late, early) };
    let mut largest = None;
    let (mut search, mut foresight) = (Search::new(bounds, step), Foresight::default());
    let (mut runs, mut assumptions) = (Vec::new(), Vec::new());
    let end = loop {
        let number = match search.next(|numbers| foresight.last_to_fit(numbers)) {
            Move::Run(number) => number,
            Move::Stop(end) => break end,
        };
        let value = number.checked_mul(step).context("no limit was found; give --max")?;
        let with_value = |word: &OsString| {
            word.to_str().map_or(word.clone(), |word| word.replace(PLACEHOLDER, &value.to_string()).into())
        };
        let command = job.command.iter().map(with_value).collect();
        let job = Job { command, quiet: true, verdict_only: true, permits: early.clone(), ..job.clone() };
        note!("memspec: run {}, with {value}", runs.len() + 1);
        let schedule = job.launch()?;
        if schedule.has_acted() {
            early = Permits::default();
        }
        let (measurement, requirements) = measure::with_needs(&schedule)?;
        let run = Run::of(value, &measurement);
        note!("memspec: {}", text::progress(&run));
        search.record(number, finding(&measurement));
        if measurement.verdict == Verdict::Fits {
            foresight.learn(number, &measurement.devices, requirements);
            (assumptions, largest) = (measurement.assumptions, Some(schedule));
        }
        runs.push(run);
    };
    if let Some(mut schedule) = largest.filter(|_| !late.writes.is_empty()) {
        schedule.permit(late);
        launch::execute(&mut schedule)?;
    }
    let (largest, ending, reason) = conclude(end, step, &runs);
    Ok(Fit { largest, ending, reason, simulated_gpu: job.gpu.profile().clone(), assumptions, runs })
}

impl Run {
    fn of(value: u64, measurement: &Measurement) -> Self {
        let worst = measurement.worst();
        Self {
            value,
            verdict: measurement.verdict.clone(),
            peak_allocated: worst.map(|row| row.stats.peak_allocated),
            needs: worst.and_then(|row| row.needs),
            headroom: worst.and_then(|row| row.headroom),
            uncertainty: worst.and_then(|row| row.uncertainty),
            communication: worst.map_or(0, |row| row.communication),
            ooms: measurement.devices.iter().map(|row| row.stats.ooms).sum(),
            approximate: worst.map(|row| row.approximate.clone()).unwrap_or_default(),
        }
    }
}

fn finding(measurement: &Measurement) -> Finding {
    match (&measurement.verdict, measurement.worst()) {
        (Verdict::Fits, Some(&DeviceRun { stats, needs: Some(needs), headroom: Some(headroom), .. })) => {
            // Waste grows too, though in a small run most of it is the rounding of a few segments.
            let used_share = (stats.peak_allocated as f64 / needs.max(1) as f64).clamp(0.9, 1.0);
            Finding::Fits { allocated: stats.peak_allocated, spare: (headroom as f64 * used_share) as u64 }
        }
        (Verdict::DoesNotFit, _) => Finding::DoesNotFit,
        _ if measurement.lacks_room_for_gaps => Finding::DoesNotFit,
        _ => Finding::Unknown,
    }
}

fn conclude(end: End, step: u64, runs: &[Run]) -> (Option<u64>, Stop, String) {
    let unknown = |reason| (None, Stop::Unknown, reason);
    let is_sure = |value| runs.iter().any(|run| run.value == value && run.verdict == Verdict::DoesNotFit);
    let lack = |value| if is_sure(value) { "does not" } else { "may not" };
    match end {
        End::Largest(number) => {
            let value = number * step;
            (Some(value), Stop::Found, format!("{value} fits, and {} {}", value + step, lack(value + step)))
        }
        End::AtBound(number) => {
            let value = number * step;
            (Some(value), Stop::AtBound, format!("{value} fits, and --max allows no more"))
        }
        End::NoneFits(number) => (None, Stop::NoneFits, format!("even {} {} fit", number * step, lack(number * step))),
        End::Flat(first, last) => unknown(format!(
            "{} takes no more memory than {}; check that the script uses the number, or give --max",
            last * step,
            first * step
        )),
        End::Exhausted => {
            unknown(format!("{} of at most {MAX_RUNS} runs found no limit; give --min and --max", runs.len()))
        }
        End::Unknown(number) => unknown(obstacle(number * step, step, runs)),
    }
}

/// What is known on either side of an unknown `value`, and what could get past it.
fn obstacle(value: u64, step: u64, runs: &[Run]) -> String {
    let with = |verdict: Verdict| runs.iter().filter(move |run| run.verdict == verdict).map(|run| run.value);
    let fitted = with(Verdict::Fits).max().map(|value| format!("{value} fits"));
    let failed = with(Verdict::DoesNotFit).min().map(|value| format!("{value} does not fit"));
    let unit = with(Verdict::Fits).chain(with(Verdict::DoesNotFit)).fold(0, gcd);
    let advice = match (&fitted, &failed) {
        (None, None) => "if it takes only some numbers, give --min, --max or --step".into(),
        (Some(_), Some(_)) if unit > step => format!("if it takes only multiples of {unit}, give --step {unit}"),
        (Some(_), _) => format!("if it takes no more than {0}, give --max {0}", value - step),
        (None, Some(_)) => format!("if it takes no less than {0}, give --min {0}", value + step),
    };
    let reason = runs.iter().find_map(|run| match &run.verdict {
        Verdict::Unknown { reason, .. } if run.value == value => Some(reason.as_str()),
        _ => None,
    });
    let known: String = fitted.into_iter().chain(failed).map(|fact| fact + ", ").collect();
    let but = if known.is_empty() { "" } else { "but " };
    format!("{known}{but}with {value}, {}; {advice}", reason.unwrap_or("it is unknown"))
}
