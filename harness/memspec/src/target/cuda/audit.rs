//! Holds one case's model to the driver. The allocator cannot be told of a failed call, so that is kept here too.

use std::cell::{Cell, OnceCell};

use super::driver::{self, Driver};
use crate::{fact::Gap, units::grouped};

/// Left for page tables and events, which a real driver also takes from the card.
const OVERHEAD: u64 = 4 << 20;

pub struct Audit {
    driver: Driver,
    /// What the driver would call free if the case held nothing.
    baseline: Cell<u64>,
    /// What the driver may have added to the live segments by rounding them up.
    padding: Cell<u64>,
    gap: OnceCell<Gap>,
}

impl Audit {
    /// Also points this thread at the GPU.
    pub fn begin(driver: &Driver) -> Self {
        let audit =
            Self { driver: driver.clone(), baseline: Cell::new(0), padding: Cell::new(0), gap: OnceCell::new() };
        audit.baseline.set(audit.watch(driver.bind().and_then(|()| driver.free_bytes())).unwrap_or_default());
        audit
    }

    /// The first gap, or else whether the driver's count agrees with the allocator's `reserved`.
    pub fn check(&self, reserved: u64) -> Result<(), Gap> {
        let free = self.watch(self.driver.free_bytes()).unwrap_or_default();
        self.gap.get().cloned().map_or(Ok(()), Err)?;
        let taken = i128::from(self.baseline.get()) - i128::from(free);
        let overhead = if self.driver.is_simulated() { 0 } else { OVERHEAD };
        let (least, most) = (i128::from(reserved), i128::from(reserved + self.padding.get()));
        if (least - i128::from(overhead)..=most + i128::from(overhead)).contains(&taken) {
            return Ok(());
        }
        Err(Gap::Fault(format!(
            "the allocator has reserved {} bytes, but the driver's free memory fell by {}; is the GPU shared?",
            grouped(reserved),
            grouped(taken)
        )))
    }

    /// Keeps a call's failure for [`Self::check`]. A full card is not the case's own out-of-memory error.
    pub fn watch<T>(&self, result: driver::Result<T>) -> Option<T> {
        result
            .inspect_err(|&error| match driver::is_out_of_memory(error) {
                true => self.unsupported("the GPU has less room than the case's capacity"),
                false => drop(self.gap.set(Gap::Fault(format!("the driver failed: {}", driver::describe(error))))),
            })
            .ok()
    }

    pub fn unsupported(&self, why: &str) {
        self.gap.get_or_init(|| Gap::Unsupported(why.into()));
    }

    /// Makes a call whose memory is the driver's own, and leaves that out of the count.
    pub fn aside<T>(&self, call: impl FnOnce() -> driver::Result<T>) -> Option<T> {
        let before = self.watch(self.driver.free_bytes())?;
        let result = self.watch(call());
        let after = self.watch(self.driver.free_bytes())?;
        self.baseline.update(|baseline| (baseline + after).saturating_sub(before));
        result
    }

    pub fn allocated(&self, size: u64) {
        self.padding.update(|padding| padding + self.padding_of(size));
    }

    pub fn freed(&self, size: u64) {
        self.padding.update(|padding| padding - self.padding_of(size));
    }

    fn padding_of(&self, size: u64) -> u64 {
        size.next_multiple_of(self.driver.granularity()) - size
    }
}
