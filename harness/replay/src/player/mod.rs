//! Runs a recording on the model of the allocator.

mod pools;

use std::collections::BTreeMap;

use memspec_reference::allocator::{
    Allocation, Allocator, CachedBlock, Checkpoint, PrivatePool, Settings, Stats, Stream,
};

use super::{
    device::TraceDevice,
    recording::{Guess, Recording, Step},
    releases::{Cause, Evidence},
    request::{Slot, private_pool},
    start::StartSegment,
};

#[derive(Clone)]
pub struct Plan {
    pub settings: Settings,
    pub capacity: u64,
    /// What the card has besides, if that is known.
    pub context: u64,
    pub mode: Mode,
    /// Whether the segments from before the trace count as older at higher addresses, as Linux tends to place them.
    pub falling_addresses: bool,
    /// The private pools that have `no_split`.
    pub no_split: Vec<u16>,
    pub reversed: Option<Guess>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The recorded run: the device runs short where it did then.
    Recorded,
    /// The recorded settings on another device.
    SameSettings,
    /// The blocks from before the trace would have lain elsewhere, and are packed anew.
    OtherSettings,
}

/// The highest that a pair of figures has been, where the second settles ties in the first.
#[derive(Clone, Copy, Default)]
pub struct Peak {
    pub level: (u64, u64),
    /// After the step that first reached it.
    pub position: usize,
}

impl Peak {
    #[inline]
    fn note(&mut self, level: (u64, u64), position: usize) {
        if level > self.level {
            *self = Self { level, position };
        }
    }
}

pub struct Player<'a> {
    recording: &'a Recording,
    mode: Mode,
    reversed: Option<Guess>,
    pub allocator: Allocator<TraceDevice>,
    /// Indexed by [`Slot`].
    pub held: Vec<Option<Allocation>>,
    /// How many steps have been taken.
    pub position: usize,
    /// Of allocated memory and then reserved memory, and the other way round.
    pub allocated_peak: Peak,
    pub reserved_peak: Peak,
    /// The request that ended the run.
    pub failure: Option<Slot>,
    pub repacked: bool,
    pub misplaced: usize,
    /// A request, and where it landed.
    pub first_misplaced: Option<(Slot, u64)>,
    /// For each private pool, how often it did not do as recorded.
    pub strays: BTreeMap<u16, usize>,
    /// The pool at each of the recording's checkpoints, and where its holders were.
    checkpoints: BTreeMap<u32, (Checkpoint, BTreeMap<Slot, u64>)>,
    /// Blocks of a checkpoint that had to be placed anew.
    pub unrestored: usize,
    /// Failures of requests that did not fail when they were recorded.
    false_failures: u64,
}

impl<'a> Player<'a> {
    pub fn new(recording: &'a Recording, plan: &Plan) -> Self {
        let empty = |device| Self {
            recording,
            mode: plan.mode,
            reversed: plan.reversed,
            allocator: plan.allocator(recording, device),
            held: recording.requests.iter().map(|_| None).collect(),
            position: 0,
            allocated_peak: Peak::default(),
            reserved_peak: Peak::default(),
            failure: None,
            repacked: false,
            misplaced: 0,
            first_misplaced: None,
            strays: BTreeMap::new(),
            checkpoints: BTreeMap::new(),
            unrestored: 0,
            false_failures: 0,
        };
        let mut device = TraceDevice::new(plan.capacity, plan.context);
        let mut segments: Vec<_> = recording.start.segments.iter().collect();
        if plan.falling_addresses {
            segments.reverse();
        }
        let restored = (plan.mode != Mode::OtherSettings && device.admits(recording.start.reserved))
            .then(|| empty(TraceDevice::new(plan.capacity, plan.context)))
            .and_then(|mut player| segments.into_iter().all(|segment| player.restore(segment)).then_some(player));
        let mut player = restored.unwrap_or_else(|| empty(device).repack());
        for (slot, _) in recording.start.holders().filter(|&(_, awaiting)| awaiting) {
            player.begin_free(slot);
        }
        if player.failure.is_none() {
            player.allocator.reset_peaks();
            (player.allocated_peak, player.reserved_peak) = Default::default();
            player.note_peaks();
        }
        player
    }

    fn restore(&mut self, segment: &StartSegment) -> bool {
        self.allocator.device_mut().offer = Some(segment.map.address);
        let Ok(allocations) = self.allocator.restore(&segment.map, segment.large) else { return false };
        segment.holders.iter().zip(allocations).for_each(|(&(slot, _), block)| self.held[slot as usize] = Some(block));
        true
    }

    fn repack(mut self) -> Self {
        self.repacked = !self.recording.start.segments.is_empty();
        for (slot, _) in self.recording.start.holders() {
            self.held[slot as usize] = self.ask(slot);
            if self.held[slot as usize].is_none() {
                self.failure = Some(slot);
                break;
            }
        }
        self
    }

    pub fn play(self) -> Self {
        self.play_until(|_| false)
    }

    /// Plays to the end or a failure, unless `stop` says otherwise before some step.
    pub fn play_until(mut self, mut stop: impl FnMut(&Self) -> bool) -> Self {
        while let Some(&step) = self.recording.steps.get(self.position)
            && self.failure.is_none()
            && !stop(&self)
        {
            self.position += 1;
            self.take(step);
        }
        self
    }

    pub fn last_step(&self) -> Option<Step> {
        self.position.checked_sub(1).map(|index| self.recording.steps[index])
    }

    /// What was asked for a block, or 0 if it is not held.
    pub fn live_size(&self, slot: Slot) -> u64 {
        let block = self.held[slot as usize].as_ref().and_then(|allocation| self.allocator.placement(allocation));
        // A block from a checkpoint is known only by the size that it had in the recorded run.
        block.map_or(0, |block| block.size.min(self.recording.request(slot).size))
    }

    pub fn stats(&self) -> Stats {
        let stats = self.allocator.stats();
        Stats { ooms: stats.ooms - self.false_failures, ..stats }
    }

    #[inline]
    fn take(&mut self, step: Step) {
        match step {
            Step::Allocate(slot) => self.allocate(slot),
            Step::Free(slot) => self.free(slot),
            Step::BeginFree(slot) => self.begin_free(slot),
            Step::CompleteFree(slot) => {
                self.free(slot);
                self.allocator.complete_free(slot.into());
            }
            Step::Attempt(slot) => self.attempt(slot),
            Step::Release(index) => self.release(index),
            Step::Grow(address) => _ = self.allocator.device_mut().offer.get_or_insert(address),
            Step::Squeeze(room) if self.mode == Mode::Recorded => self.allocator.device_mut().squeeze = Some(room),
            Step::Capture(capturing, guess) if self.follows(guess) => self.allocator.set_capturing(capturing),
            Step::EmptyCache(guess) if self.mode != Mode::Recorded && self.follows(guess) => {
                self.allocator.empty_cache()
            }
            Step::Checkpoint(index) if self.mode != Mode::Recorded => self.save_pool(index),
            Step::Restore(index) => self.restore_pool(index),
            Step::Squeeze(_) | Step::Capture(..) | Step::EmptyCache(_) | Step::Checkpoint(_) => {}
        }
    }

    fn follows(&self, guess: Option<Guess>) -> bool {
        guess.is_none() || guess != self.reversed
    }

    #[inline]
    fn ask(&mut self, slot: Slot) -> Option<Allocation> {
        let request = self.recording.request(slot);
        let (size, stream) = (request.size, Stream(request.cache.stream));
        let allocation = match private_pool(request.cache) {
            None => self.allocator.allocate(size, stream).ok(),
            Some(pool) => self.allocator.allocate_in(pool, size, stream).ok(),
        };
        let device = self.allocator.device_mut();
        (device.offer, device.squeeze) = (None, None);
        self.note_peaks();
        allocation
    }

    #[inline]
    fn note_peaks(&mut self) {
        let Stats { allocated, reserved, .. } = self.allocator.stats();
        self.allocated_peak.note((allocated, reserved), self.position);
        self.reserved_peak.note((reserved, allocated), self.position);
    }

    #[inline]
    fn allocate(&mut self, slot: Slot) {
        let Some(allocation) = self.ask(slot).or_else(|| self.insist(slot)) else {
            self.failure = Some(slot);
            return;
        };
        let address = self.allocator.address(&allocation).unwrap_or_default();
        if address != self.recording.request(slot).address {
            self.misplaced += 1;
            self.note_stray(slot);
            self.first_misplaced.get_or_insert((slot, address));
        }
        self.held[slot as usize] = Some(allocation);
    }

    fn note_stray(&mut self, slot: Slot) {
        if let Some(PrivatePool(pool)) = private_pool(self.recording.request(slot).cache) {
            *self.strays.entry(pool).or_default() += 1;
        }
    }

    /// A replay that has strayed from the recorded run must not fail where that did not.
    #[cold]
    fn insist(&mut self, slot: Slot) -> Option<Allocation> {
        let allocation = (self.mode == Mode::Recorded).then(|| self.ask(slot))??;
        self.false_failures += 1;
        Some(allocation)
    }

    /// The script never had this block, so the trace cannot say how long it would have kept it.
    #[cold]
    fn attempt(&mut self, slot: Slot) {
        let (allocation, fatal) = (self.ask(slot), self.recording.fatal == Some(slot));
        if allocation.is_some() {
            self.note_stray(slot);
        }
        if fatal && (allocation.is_none() || self.mode == Mode::Recorded) {
            self.failure = Some(slot);
        }
        self.held[slot as usize] = allocation;
        if !fatal {
            self.free(slot);
        }
    }

    #[inline]
    fn free(&mut self, slot: Slot) {
        if let Some(allocation) = self.held[slot as usize].take() {
            self.allocator.free(allocation);
        }
    }

    fn begin_free(&mut self, slot: Slot) {
        if let Some(allocation) = self.held[slot as usize].take() {
            self.allocator.begin_free(allocation, slot.into());
        }
    }

    #[cold]
    fn release(&mut self, index: u32) {
        let release = &self.recording.releases[index as usize];
        let pools = release.pools.iter().map(|&pool| PrivatePool(pool));
        if release.cause == Cause::DeletedPool {
            return pools.for_each(|pool| self.allocator.delete_pool(pool));
        }
        pools.for_each(|pool| self.allocator.release_pool(pool));
        // The trace does not record the cap that garbage collection goes by. A release that leaves free segments behind
        // was no retry.
        let is_left = |block: CachedBlock| block.releasable > 0 && !block.kept && !release.touches(block);
        let is_collection = || {
            release.evidence == Evidence::Collection
                || self.allocator.settings().collects_garbage() && self.allocator.cached_blocks().any(is_left)
        };
        if self.mode == Mode::Recorded && is_collection() {
            self.allocator.release_where(|block| release.touches(block));
        } else if release.cause == Cause::EmptyCache {
            self.allocator.empty_cache();
        }
    }
}
