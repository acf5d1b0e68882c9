//! The least capacity on which a run fits, and what follows from it.
//!
//! The trace of a run that fits is played on the model of the allocator at other capacities. A run that does not fit
//! ends too soon for that, so the script is run again on a card with room to spare.

mod advice;
mod appetite;

use std::time::Instant;

pub use advice::{Advice, Suitable};
pub use appetite::{Appetite, Evidence};
use memspec_core::note;
use memspec_reference::allocator::SimulatedDevice;

use crate::{DeviceRun, Job, Measurement, Permits, Verdict, trials::Input};

/// How much larger each further card is. One without bounds would let a script that sizes itself swamp the host.
const ENLARGEMENT: u64 = 16;
const FURTHER_RUNS: usize = 3;

/// Completes a measurement whose trials still last. Returns the appetite of each row, or none at all.
pub fn complete(measurement: &mut Measurement, job: &Job, input: &Input) -> Vec<Appetite> {
    let appetites = match measurement.verdict {
        Verdict::Fits => measurement.devices.iter().map(|row| Appetite::of(row, job)).collect(),
        Verdict::DoesNotFit if has_run_through(measurement) => vec![Appetite::of(&measurement.devices[0], job)],
        Verdict::DoesNotFit if !job.verdict_only => {
            from_roomy_run(&mut measurement.devices, job, input).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    for (row, appetite) in measurement.devices.iter_mut().zip(&appetites) {
        (row.needs, row.needs_approximate) = (Some(appetite.needs), appetite.doubts.clone());
        // The limit is taken to hold throughout. If the script lifted it, what the run left under it may be more.
        let under_limit = row.headroom.filter(|_| row.limit.is_some() && row.leak.is_none());
        row.headroom = (row.fits == Some(true)).then(|| appetite.headroom(row.capacity)).max(under_limit);
        row.uncertainty = job.capacity.is_none().then(|| advice::uncertainty(job.gpu.profile(), row)).flatten();
    }
    if !appetites.is_empty() {
        measurement.advice = Advice::of(measurement, &appetites);
    }
    appetites
}

/// Whether its one run on one card never lacked memory, and fails only by what the skipped steps would leak.
fn has_run_through(Measurement { devices, trials, .. }: &Measurement) -> bool {
    let is_foretold = |row: &DeviceRun| row.leak.is_some() && row.stats.retries == 0 && !row.communication_failed;
    trials.count == 1 && matches!(&devices[..], [row] if row.ranks.len() == 1 && is_foretold(row))
}

fn from_roomy_run(rows: &mut Vec<DeviceRun>, job: &Job, input: &Input) -> Option<Vec<Appetite>> {
    if job.progress {
        note!("memspec: it does not fit; running it again with room to spare, to see what it needs");
    }
    // With room, a leak could go on for days.
    let whole = job.whole && rows.iter().all(|row| row.leak.is_none());
    let start = Instant::now();
    let mut roomy = Job { whole, permits: Permits::default(), snapshot: None, quiet: true, ..job.clone() };
    let mut wanted = wanted_by(rows, job);
    for _ in 0..FURTHER_RUNS {
        roomy.timeout = job.timeout.checked_sub(start.elapsed())?;
        roomy.capacity = Some(wanted.saturating_mul(ENLARGEMENT).min(SimulatedDevice::MAX_CAPACITY));
        let (further, _trials) = roomy.measure(input).ok()?;
        match further.verdict {
            Verdict::Fits => {
                let appetites: Vec<_> = further.devices.iter().map(|row| Appetite::of(row, &roomy)).collect();
                *rows = settle(rows, &further.devices, &appetites, job)?;
                return Some(appetites);
            }
            Verdict::DoesNotFit => wanted = wanted_by(&further.devices, &roomy),
            Verdict::Unknown { .. } => return None,
        }
    }
    None
}

/// What a run that did not fit is known to have wanted.
fn wanted_by(rows: &[DeviceRun], job: &Job) -> u64 {
    let of_row = |row: &DeviceRun| {
        let request = row.explanation.iter().flat_map(|explanation| &explanation.request).map(|request| request.size);
        let more = request.chain(row.evidence.iter().map(Evidence::margin)).max().unwrap_or(0);
        row.stats.peak_reserved.saturating_add(more).saturating_add(row.occupied)
    };
    let card = job.gpu.profile().memory / ENLARGEMENT;
    rows.iter().map(of_row).chain([job.capacity(), card]).max().unwrap_or(card)
}

/// A row for each of the roomy run's, with a verdict for those that the lack of memory cut short or never let start.
///
/// `None` if the roomy run does not account for that lack, as when the script chooses its work by the card's size.
fn settle(cut: &[DeviceRun], whole: &[DeviceRun], appetites: &[Appetite], job: &Job) -> Option<Vec<DeviceRun>> {
    let stands_for = |whole: &DeviceRun, cut: &DeviceRun| whole.device == cut.device && whole.ranks.contains(&cut.rank);
    let settled = |(whole, appetite): (&DeviceRun, &Appetite)| {
        let earlier = cut.iter().filter(|cut| stands_for(whole, cut)).min_by_key(|cut| cut.fits != Some(false));
        if let Some(failed) = earlier.filter(|row| row.fits == Some(false)) {
            let is_explained =
                failed.communication_failed || appetite.fits(appetite.room(failed.capacity)) != Some(true);
            return is_explained.then(|| DeviceRun { ranks: whole.ranks.clone(), ..failed.clone() });
        }
        let besides = whole.occupied + if job.capacity.is_none() { whole.communication } else { 0 };
        let capacity = job.capacity().saturating_sub(besides);
        let mut row = DeviceRun {
            fits: appetite.fits(appetite.room(capacity)),
            capacity,
            limit: earlier.and_then(|row| row.limit),
            headroom: None,
            explanation: None,
            snapshot: earlier.and_then(|row| row.snapshot.clone()),
            leak: earlier.and_then(|row| row.leak.clone()),
            ..whole.clone()
        };
        row.stats.peak_reserved = row.stats.peak_reserved.min(capacity.max(row.stats.peak_allocated));
        row.approximate.push("this card's figures are from a further run, with room to spare".into());
        Some(row)
    };
    let is_covered = |cut: &DeviceRun| cut.fits != Some(false) || whole.iter().any(|whole| stands_for(whole, cut));
    cut.iter().all(is_covered).then(|| whole.iter().zip(appetites).map(settled).collect())?
}
