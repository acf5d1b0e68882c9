//! Why memory went back to the device, which a trace does not say. A prediction repeats the script's calls to
//! `empty_cache`, and leaves the allocator to choose its own releases again.

use std::ops::Range;

use foldhash::HashMap;
use memspec_formats::snapshot::{Action, Event, Snapshot, StackId};
use memspec_reference::allocator::CachedBlock;
use serde::Serialize;

use super::source::Source;

/// Unless the graph asks for another number.
const MARKERS: usize = 16;

/// The number of 8-byte blocks that `events` start with, if those begin the capture of a CUDA graph.
pub fn markers(snapshot: &Snapshot, events: &[Event]) -> Option<usize> {
    let mut requests = events.iter().filter(|event| !matches!(event.action, Action::SegmentAlloc | Action::SegmentMap));
    let first = requests.next().filter(|event| event.size == 8 && event.cache.stream != 0 && event.cache.pool == 0)?;
    let is_marker = |event: &&Event| {
        (event.action, event.size, event.cache, event.stack) == (Action::Alloc, 8, first.cache, first.stack)
    };
    let row = std::iter::once(first).chain(requests).take_while(is_marker);
    if first.stack == StackId::default() {
        return Some(row.take(MARKERS + 1).count()).filter(|&count| count == MARKERS);
    }
    // Older versions take two such blocks, for their first capture only.
    let begins = snapshot.frames(first.stack).any(|frame| frame.function.contains("capture_begin"));
    begins.then(|| row.count()).filter(|&count| count > 2)
}

/// Segments or pages that were given back one after another.
pub struct Release {
    /// In the order of their addresses.
    pub ranges: Vec<Range<u64>>,
    /// The private pools that they are from, which have no owner any more.
    pub pools: Vec<u16>,
    pub cause: Cause,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[strum(to_string = "empty_cache")]
    EmptyCache,
    #[strum(to_string = "the allocator's choice")]
    Allocator,
    #[strum(to_string = "the deletion of a MemPool")]
    DeletedPool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    #[strum(to_string = "its stack names that call")]
    Named,
    #[strum(to_string = "the capture of a CUDA graph follows")]
    Capture,
    #[strum(to_string = "all of it is from such a pool")]
    OnlyPools,
    #[strum(to_string = "no request for device memory follows")]
    NoGrowth,
    #[strum(to_string = "the device had room for the request that follows")]
    HadRoom,
    #[strum(to_string = "garbage collection is on, and the device had room for the request that follows")]
    Collection,
    #[strum(to_string = "an out-of-memory error follows")]
    OutOfMemory,
    #[strum(to_string = "it has the stack of the request for device memory that follows")]
    SameStack,
    #[strum(to_string = "the request that follows needed more than was ever reserved, which is a guess")]
    Guess,
}

/// Reads the release at the front of `events`, before which `reserved` bytes were held.
pub fn read(
    source: &Source,
    events: &[Event],
    reserved: u64,
    peak_reserved: u64,
    have_own_stacks: impl Fn() -> bool,
) -> Release {
    let releases = |event: &Event| matches!(event.action, Action::SegmentFree | Action::SegmentUnmap);
    // A `MemPool` can be deleted right before another release, or a request.
    let are_apart = |last: &Event, next: &Event| {
        // Emptying the cache takes the private pools last.
        let changes_pool = || next.cache.pool != last.cache.pool && (next.cache.pool == 0 || !releases(next));
        last.cache.pool != 0 && if have_own_stacks() { last.stack != next.stack } else { changes_pool() }
    };
    let count = 1 + events.windows(2).take_while(|pair| releases(&pair[1]) && !are_apart(&pair[0], &pair[1])).count();
    let (released, after) = events.split_at(count);
    let grows = |event: &&Event| matches!(event.action, Action::SegmentAlloc | Action::SegmentMap);
    let needed = after.iter().take_while(grows).fold(reserved, |sum, event| event.reserved_after(sum));
    let (first, last) = (released[0].stack, released[released.len() - 1].stack);
    let same_stack = last != StackId::default() && after.first().is_some_and(|next| next.stack == last);

    let is_of_mem_pool = |event: &Event| event.cache.pool != 0 && !source.snapshot.is_pool_of_a_graph(event.cache.pool);
    let stands_alone = |next: &Event| {
        are_apart(&released[count - 1], next) || next.action != Action::OutOfMemory && needed <= peak_reserved
    };
    let is_deletion = released.iter().all(is_of_mem_pool) && after.first().is_none_or(stands_alone);

    let evidence = match after.first() {
        _ if is_named(&source.snapshot, first) => Evidence::Named,
        _ if is_deletion => Evidence::OnlyPools,
        _ if markers(&source.snapshot, after).is_some() => Evidence::Capture,
        Some(next) if next.action == Action::OutOfMemory => Evidence::OutOfMemory,
        _ if needed == reserved => Evidence::NoGrowth,
        _ if needed <= peak_reserved && source.conf.settings.collects_garbage() => Evidence::Collection,
        _ if needed <= peak_reserved => Evidence::HadRoom,
        _ if same_stack => Evidence::SameStack,
        _ => Evidence::Guess,
    };
    let cause = match evidence {
        Evidence::OnlyPools => Cause::DeletedPool,
        Evidence::Named | Evidence::Capture | Evidence::NoGrowth | Evidence::HadRoom => Cause::EmptyCache,
        Evidence::Collection | Evidence::OutOfMemory | Evidence::SameStack | Evidence::Guess => Cause::Allocator,
    };
    let mut ranges: Vec<_> = released.iter().map(Event::range).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    let mut pools: Vec<_> = released.iter().map(|event| event.cache.pool).filter(|&pool| pool != 0).collect();
    pools.sort_unstable();
    pools.dedup();
    Release { ranges, pools, cause, evidence }
}

/// A call to `empty_cache` lies within this many frames of the allocator.
const NEAR_FRAMES: usize = 32;

/// Whether a release has the stack of a call to `empty_cache`.
pub fn is_named(snapshot: &Snapshot, stack: StackId) -> bool {
    let mut near = snapshot.frames(stack).take(NEAR_FRAMES);
    near.any(|frame| ["empty_cache", "emptyCache"].iter().any(|name| frame.function.contains(name)))
}

/// Only under `context="all"` does an event that gives memory back have its own stack, and not that of the request.
pub fn have_own_stacks(events: &[Event]) -> bool {
    let mut stacks = HashMap::default();
    events.iter().any(|event| {
        stacks.extend((event.action == Action::Alloc).then_some((event.address, event.stack)));
        event.action == Action::FreeCompleted && stacks.get(&event.address).is_some_and(|&stack| stack != event.stack)
    })
}

impl Release {
    pub fn touches(&self, block: CachedBlock) -> bool {
        let next = self.ranges.partition_point(|range| range.end <= block.address);
        self.ranges.get(next).is_some_and(|range| range.start < block.address.saturating_add(block.size))
    }
}
