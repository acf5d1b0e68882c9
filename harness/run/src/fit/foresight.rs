//! Foresees a run by growing each request of the last one that fitted, and playing those on the model of the allocator.
//!
//! A batch or a length mostly changes the sizes of the requests and not their order. Then this knows the rounding and the
//! fragmentation too, and names the very last number to fit.

use std::{collections::BTreeSet, ops::RangeInclusive};

use memspec_replay::{Demand, Room};

use super::growth::last_where;
use crate::{needs::Requirement, result::DeviceRun};

/// How far the requests, shrunk back to the run before, may miss its peak, as a share of the rise since.
/// A count of layers misses it by far.
const TOLERANCE: f64 = 0.02;

#[derive(Default)]
pub struct Foresight {
    /// Of the last run that fitted.
    number: u64,
    rows: Vec<Row>,
}

struct Row {
    demand: Demand,
    room: Room,
    sizes: Vec<u64>,
    most_live: u64,
    /// The power of the number with which each size grows, if the run before bears those out.
    powers: Option<Vec<i32>>,
}

impl Foresight {
    /// Takes in a run that fitted, if its number is larger than any before.
    pub fn learn(&mut self, number: u64, devices: &[DeviceRun], requirements: Vec<Requirement>) {
        if number < self.number {
            return;
        }
        let row = |(device, requirement): (&DeviceRun, Requirement)| {
            let room = requirement.room(device.capacity);
            let demand = requirement.demand.filter(Demand::is_resizable)?;
            Some(Row { sizes: demand.sizes(), most_live: demand.most_live(), demand, room, powers: None })
        };
        let mut rows = devices.iter().zip(requirements).map(row).collect::<Option<Vec<_>>>().unwrap_or_default();
        let shrink = self.number as f64 / number as f64;
        rows.iter_mut().zip(&self.rows).for_each(|(row, earlier)| row.compare(earlier, shrink));
        *self = Self { number, rows };
    }

    /// The first of the `numbers` fits. `kept` gives the part of a capacity that must stay free.
    pub fn last_to_fit(&mut self, numbers: RangeInclusive<u64>, kept: impl Fn(u64) -> u64) -> Option<u64> {
        let is_ready = !self.rows.is_empty() && self.rows.iter().all(|row| row.powers.is_some());
        let fits = |number| {
            self.rows.iter_mut().all(|row| {
                row.grow(number as f64 / self.number as f64);
                row.demand
                    .fits(Room { capacity: row.room.capacity.saturating_sub(kept(row.room.capacity)), ..row.room })
            })
        };
        is_ready.then(|| last_where(*numbers.start(), *numbers.end(), fits))
    }
}

impl Row {
    /// Requests are matched by size and not by place, since kernels take a workspace at some sizes and not at others.
    fn compare(&mut self, earlier: &Self, shrink: f64) {
        let known: BTreeSet<_> = earlier.sizes.iter().copied().collect();
        let power = |&size: &u64| (0..=2).find(|&power| known.contains(&scaled(size, shrink, power))).unwrap_or(1);
        self.powers = Some(self.sizes.iter().map(power).collect());
        self.grow(shrink);
        if self.demand.most_live().abs_diff(earlier.most_live) as f64
            > TOLERANCE * self.most_live.abs_diff(earlier.most_live) as f64
        {
            self.powers = None;
        }
    }

    fn grow(&mut self, factor: f64) {
        let sizes = self.sizes.iter().zip(self.powers.iter().flatten());
        self.demand.resize(sizes.map(|(&size, &power)| scaled(size, factor, power)));
    }
}

fn scaled(size: u64, factor: f64, power: i32) -> u64 {
    (size as f64 * factor.powi(power)).round() as u64
}
