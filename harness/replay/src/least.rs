//! Searches for the least capacity on which something fits.
//!
//! A trace that fits can fail on a larger device, because the cache is then emptied at another moment. So bisection only
//! gives a first answer. But a run changes only at the capacities where some request to the device is answered
//! otherwise, or an expandable segment gets addresses that it lacked, and each run tells the next of those. Stepping
//! through them from below finds the true least capacity.

use serde::Serialize;

use super::{player::Player, recording::Recording};

/// How many steps each stepwise search may replay, which keeps it linear in the length of a trace.
pub const SEARCH_STEPS: usize = 4_000_000;

/// Over all devices: the counts are sums, and the sizes are the greatest.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Outcome {
    pub fits: bool,
    pub retries: u64,
    pub device_allocs: u64,
    pub peak_reserved: u64,
    /// The run is the same at every capacity from this to just below `changes_at`.
    #[serde(skip)]
    pub(crate) same_from: u64,
    #[serde(skip)]
    pub(crate) changes_at: u64,
}

impl Outcome {
    pub(crate) fn of<'a>(runs: impl IntoIterator<Item = Player<'a>>) -> Self {
        let mut all =
            Self { fits: true, retries: 0, device_allocs: 0, peak_reserved: 0, same_from: 0, changes_at: u64::MAX };
        for played in runs {
            let (stats, device) = (played.stats(), played.allocator.device());
            all.fits &= played.failure.is_none();
            all.retries += stats.retries;
            all.device_allocs += stats.device_allocs;
            all.peak_reserved = all.peak_reserved.max(stats.peak_reserved);
            let equivalent = played.allocator.equivalent_capacities();
            all.same_from = all.same_from.max(stats.peak_reserved).max(equivalent.start.saturating_sub(device.context));
            all.changes_at = all.changes_at.min(device.least_refused).min(equivalent.end - device.context);
        }
        all
    }
}

/// What one run of them all costs.
pub fn steps<'a>(recordings: impl IntoIterator<Item = &'a Recording>) -> usize {
    recordings.into_iter().map(|recording| recording.steps.len() + recording.requests.len()).sum::<usize>().max(1)
}

pub struct Least {
    pub capacity: u64,
    /// Every capacity below this is known to fail.
    pub untried: u64,
}

/// Nothing below `floor` fits, and the runs at the `known` capacities, of which there is at least one, do.
///
/// A cap is a share of the capacity, so under one a run changes with every byte, and the steps tell nothing.
pub fn search(
    floor: u64,
    known: impl IntoIterator<Item = (u64, Outcome)>,
    is_capped: bool,
    steps: usize,
    run: impl Fn(u64) -> Outcome,
) -> Least {
    let tightened = |(capacity, outcome): (u64, Outcome)| if is_capped { capacity } else { outcome.same_from };
    let (mut low, mut high) = (floor, known.into_iter().map(tightened).min().expect("some capacity fits"));
    while low < high {
        let middle = low.midpoint(high);
        match run(middle) {
            outcome if outcome.fits => high = tightened((middle, outcome)),
            outcome => low = if is_capped { middle + 1 } else { outcome.changes_at },
        }
    }
    let mut untried = floor;
    for _ in 0..if is_capped { 0 } else { SEARCH_STEPS / steps } {
        match (untried < high).then(|| run(untried)) {
            Some(outcome) if outcome.fits => high = untried,
            Some(outcome) => untried = outcome.changes_at,
            None => break,
        }
    }
    Least { capacity: high, untried }
}
