//! PyTorch's caching allocator of pinned host memory. It never splits a block, and gives none back unless it is told to.

use std::collections::BTreeMap;

use crate::{Result, error::overflow};

/// The settings of `PYTORCH_ALLOC_CONF` that change its figures, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limits {
    /// A larger request keeps its size.
    pub rounded: u64,
    /// A larger request keeps its size too, and its block is given back as soon as it is free.
    pub cached: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { rounded: u64::MAX, cached: u64::MAX }
    }
}

/// The bytes in whole blocks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PinnedStats {
    /// In use.
    pub allocated: u64,
    /// In use or cached.
    pub reserved: u64,
}

#[derive(Default)]
pub(crate) struct PinnedAllocator {
    limits: Limits,
    /// The sizes of the free blocks, in the order of their freeing, by the power of two that they round up to.
    free: BTreeMap<u64, Vec<u64>>,
    pub stats: PinnedStats,
}

impl PinnedAllocator {
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Returns the size of the block. `requested` is from 1 to 2^63.
    pub fn allocate(&mut self, requested: u64) -> Result<u64> {
        let power = requested.next_power_of_two();
        let wanted = if requested <= self.limits.rounded.min(self.limits.cached) { power } else { requested };
        let free = self.free.entry(power).or_default();
        let size = match free.iter().rposition(|&size| size >= wanted) {
            Some(latest) => free.remove(latest),
            None => {
                self.stats.reserved = self.stats.reserved.checked_add(wanted).ok_or_else(overflow)?;
                wanted
            }
        };
        self.stats.allocated += size;
        Ok(size)
    }

    pub fn free(&mut self, size: u64) {
        self.stats.allocated -= size;
        if size > self.limits.cached {
            self.stats.reserved -= size;
        } else {
            self.free.entry(size.next_power_of_two()).or_default().push(size);
        }
    }

    pub fn empty_cache(&mut self) {
        self.free.clear();
        self.stats.reserved = self.stats.allocated;
    }
}
