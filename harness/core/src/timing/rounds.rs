//! From raw times to a ratio and its interval. Cases and memspec's own benchmarks are both measured in this way.

use std::{
    collections::BTreeMap,
    hint::black_box,
    iter::successors,
    time::{Duration, Instant},
};

use super::Timing;

/// Each should be a process of its own, so that the interval includes what differs between processes.
pub const ROUNDS: usize = 9;

/// Branches, pointers and small allocations, like the code under test, but none of that code. Every baseline is in
/// multiples of this, so it must never change.
pub fn calibration_loop() -> usize {
    let states = successors(Some(1_u64), |state| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1)));
    let mut map = BTreeMap::new();
    for number in states.map(|state| state >> 33).take(black_box(1000)) {
        map.insert(number % 256, vec![number; 4]);
    }
    map.len()
}

/// The fastest of many runs of the [`calibration_loop`]: other loads only ever add time.
pub fn time_calibration() -> Duration {
    const RUNS: usize = 100;
    let time = |_| {
        let start = Instant::now();
        black_box(calibration_loop());
        start.elapsed()
    };
    (0..RUNS).map(time).min().expect("it ran")
}

/// One benchmark's results so far.
#[derive(Debug, Default)]
pub struct Rounds {
    nanoseconds: Vec<f64>,
    ratios: Vec<f64>,
}

impl Rounds {
    /// Adds a round's fastest time, and that of the calibration loop beside it.
    pub fn add(&mut self, nanoseconds: f64, calibration_nanoseconds: f64) {
        self.nanoseconds.push(four_digits(nanoseconds));
        self.ratios.push(four_digits(nanoseconds / calibration_nanoseconds));
    }

    /// # Panics
    /// With fewer than three rounds.
    pub fn timing(mut self, name: String) -> Timing {
        self.nanoseconds.sort_by(f64::total_cmp);
        let nanoseconds = self.nanoseconds.get(self.nanoseconds.len() / 2).copied();
        Timing { nanoseconds, ..Timing::from_rounds(name, self.ratios) }
    }
}

fn four_digits(value: f64) -> f64 {
    format!("{value:.3e}").parse().expect("a printed float reads back")
}

impl Timing {
    /// From a ratio for each of several independent rounds: their median, between the second lowest and the second
    /// highest. With nine rounds that interval holds the true median 96% of the time, whatever the distribution, and one
    /// disturbed round cannot widen it.
    ///
    /// # Panics
    /// With fewer than three rounds.
    pub fn from_rounds(name: String, mut ratios: Vec<f64>) -> Self {
        assert!(ratios.len() >= 3, "an interval needs three rounds");
        ratios.sort_by(f64::total_cmp);
        let (ratio, low, high) = (ratios[ratios.len() / 2], ratios[1], ratios[ratios.len() - 2]);
        Self { name, key: String::new(), steps: None, ratio, low, high, nanoseconds: None }
    }
}
