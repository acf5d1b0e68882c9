//! The allocator's settings, and the size rules that follow from them.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use crate::{Release, pinned};

pub(super) const MIB: u64 = 1 << 20;
/// Every block is a multiple of this.
pub const BLOCK_SIZE: u64 = 512;
/// Requests up to this size come from the small pool.
pub const SMALL_LIMIT: u64 = MIB;
/// The size of a small segment, and the multiple to which a segment for one request is rounded.
pub(super) const PAGE: u64 = 2 * MIB;
/// Requests from this size on get a segment of their own size.
pub(super) const OWN_SEGMENT_FROM: u64 = 10 * MIB;
pub(super) const REQUEST_LIMIT: u64 = 1 << 60;
/// `roundup_power2_divisions` is set for each power of two from 1 MiB to 32 GiB.
pub(super) const INTERVALS: usize = 16;

/// Which of two free blocks of one size is taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Ties {
    /// The one in the oldest segment, as in PyTorch 2.16.
    #[default]
    Oldest,
    /// The one at the lowest address, as in PyTorch 2.11.
    Address,
}

/// Parsed from the grammar of `PYTORCH_ALLOC_CONF`: `"max_split_size_mb:128".parse()`.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub ties: Ties,
    pub release: Release,
    pub(crate) pinned: pinned::Limits,
    pub(super) large_segment_size: u64,
    pub(super) max_split_size: u64,
    pub(super) max_non_split_rounding: u64,
    pub(super) divisions: [u64; INTERVALS],
    /// Whether any of those is set.
    pub(super) divides: bool,
    pub(super) garbage_collection_threshold: Option<f64>,
    pub(super) memory_fraction: f64,
    pub(super) expandable_segments: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ties: Ties::default(),
            release: Release::default(),
            pinned: pinned::Limits::default(),
            large_segment_size: 20 * MIB,
            max_split_size: u64::MAX,
            max_non_split_rounding: 20 * MIB,
            divisions: [0; INTERVALS],
            divides: false,
            garbage_collection_threshold: None,
            memory_fraction: 1.0,
            expandable_segments: false,
        }
    }
}

impl Settings {
    pub fn expandable_segments(&self) -> bool {
        self.expandable_segments
    }

    pub fn collects_garbage(&self) -> bool {
        self.garbage_collection_threshold.is_some()
    }

    /// Whether the process may use only a share of the capacity.
    pub fn is_capped(&self) -> bool {
        self.memory_fraction < 1.0
    }

    /// As `set_per_process_memory_fraction`.
    pub fn set_memory_fraction(&mut self, fraction: f64) {
        self.memory_fraction = fraction;
    }

    /// The size of the block that is sought for a request.
    ///
    /// # Panics
    /// If `requested` is 0.
    #[inline]
    pub fn round(&self, requested: u64) -> u64 {
        assert!(requested > 0, "a request for no bytes gets no block");
        if !self.divides {
            return (requested + BLOCK_SIZE - 1) & !(BLOCK_SIZE - 1);
        }
        let power = requested.ilog2();
        let divisions = self.divisions[(power.saturating_sub(MIB.ilog2()) as usize).min(INTERVALS - 1)];
        let divided = divisions > 1 && requested > divisions.saturating_mul(BLOCK_SIZE);
        let step = if divided { 1 << (power - divisions.ilog2()) } else { BLOCK_SIZE };
        (requested + step - 1) & !(step - 1)
    }

    /// The size of the segment that is made when no cached block will do.
    pub fn segment_size(&self, size: u64) -> u64 {
        match size {
            ..=SMALL_LIMIT => PAGE,
            _ if size < OWN_SEGMENT_FROM => self.large_segment_size,
            _ => size.next_multiple_of(PAGE),
        }
    }

    /// `max_split_size` keeps oversize blocks for requests of nearly their own size.
    #[inline]
    pub(super) fn may_serve(&self, size: u64, block_size: u64) -> bool {
        if size < self.max_split_size {
            block_size < self.max_split_size
        } else {
            // The sum wraps in PyTorch too, so that a huge allowance turns into none.
            block_size < size.wrapping_add(self.max_non_split_rounding)
        }
    }

    /// A remainder is cut off only if its pool could use it.
    #[inline]
    pub fn should_split(&self, size: u64, remainder: u64) -> bool {
        self.splits(size, remainder, self.expandable_segments)
    }

    #[inline]
    pub(super) fn splits(&self, size: u64, remainder: u64, expandable: bool) -> bool {
        let if_large = (size < self.max_split_size) & (remainder > SMALL_LIMIT);
        select_unpredictable((size <= SMALL_LIMIT) | expandable, remainder >= BLOCK_SIZE, if_large)
    }
}
