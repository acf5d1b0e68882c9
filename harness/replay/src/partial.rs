//! What the options of `_record_memory_history` left out of a trace. A snapshot does not name them, so they are told by
//! their effect: a kind of event is absent although the other events, or the final state, show that it happened.

use std::fmt;

use foldhash::HashSet;
use memspec_core::units::human;
use memspec_formats::snapshot::{
    Action::{self, *},
    BlockState, Event, Segment, Snapshot, StackId,
};
use serde::{Serialize, Serializer};

use super::releases;

pub const HOW_TO_RECORD: &str = "To record a trace, call torch.cuda.memory._record_memory_history() with no options before \
    the first allocation, and torch.cuda.memory._dump_snapshot(\"run.pickle\") after the work or on an out-of-memory error.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Omission {
    Trace,
    /// The events of one kind.
    Skipped(Action),
    /// The start of the run, which may have needed this capacity.
    Start(u64),
}

impl Omission {
    pub(crate) fn of(snapshot: &Snapshot, segments: &[&Segment], events: &[Event]) -> Option<Self> {
        let trace = Trace { snapshot, segments, events };
        // `enabled="state"` keeps one event. The only whole run with no block fails at its first request.
        if events.len() == 1 || !trace.has(Alloc) {
            let is_whole = trace.has(OutOfMemory) && segments.is_empty();
            let is_skipped = events.len() > 1 && trace.implies(Alloc);
            return (!is_whole).then_some(if is_skipped { Self::Skipped(Alloc) } else { Self::Trace });
        }
        let kinds = [FreeCompleted, SegmentAlloc, SegmentMap, SegmentFree, SegmentUnmap, OutOfMemory, FreeRequested];
        let seen = events.iter().fold(0_u32, |seen, event| seen | 1 << event.action as u32);
        let mut absent = kinds.into_iter().filter(|&action| seen & 1 << action as u32 == 0);
        absent.find(|&action| trace.implies(action)).map(Self::Skipped)
    }

    /// Whether what is left still shows the recorded run.
    pub fn leaves_run(self) -> bool {
        matches!(self, Self::Skipped(FreeRequested) | Self::Start(_))
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Trace => out.write_str(
                "the snapshot has no trace, as when recording is off, or limited by enabled=\"state\", \
                 record_cuda=False, max_entries or skip_actions",
            ),
            Self::Skipped(action) => {
                write!(out, "the trace has no `{}` events, as when skip_actions leaves them out", action.name())
            }
            Self::Start(capacity) => write!(
                out,
                "the trace starts mid-run, as when max_entries is too low, and the run may have needed {} before that",
                human(capacity)
            ),
        }
    }
}

impl Serialize for Omission {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

struct Trace<'a> {
    snapshot: &'a Snapshot,
    segments: &'a [&'a Segment],
    events: &'a [Event],
}

impl Trace<'_> {
    /// Whether a kind of event, which the trace has none of, must have happened.
    fn implies(&self, action: Action) -> bool {
        match action {
            Alloc => {
                self.has(SegmentAlloc)
                    || self.has(SegmentMap)
                    || self.repeats(FreeCompleted)
                    || self.repeats(FreeRequested)
            }
            FreeCompleted => {
                let (awaiting, in_use) = (self.blocks(BlockState::Awaiting), self.blocks(BlockState::Allocated));
                let is_gone = |event: &Event| !awaiting.contains(&event.address) && !in_use.contains(&event.address);
                self.repeats(Alloc) || self.all(FreeRequested).count() > awaiting.len() || self.all(Alloc).any(is_gone)
            }
            FreeRequested => self.frees_its_own(),
            SegmentAlloc => self.repeats(SegmentFree) || !self.has(SegmentMap) && self.grew_unseen(false),
            SegmentMap => self.repeats(SegmentUnmap) || !self.has(SegmentAlloc) && self.grew_unseen(true),
            SegmentFree => self.outgrows_the_end(SegmentAlloc),
            SegmentUnmap => self.outgrows_the_end(SegmentMap),
            OutOfMemory => self.ends_in_a_retry(),
            Note => false,
        }
    }

    fn all(&self, action: Action) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.action == action)
    }

    fn has(&self, action: Action) -> bool {
        self.all(action).next().is_some()
    }

    /// Whether it happens twice at one address.
    fn repeats(&self, action: Action) -> bool {
        let mut addresses = HashSet::default();
        self.all(action).any(|event| !addresses.insert(event.address))
    }

    /// The addresses of the final blocks in a state.
    fn blocks(&self, state: BlockState) -> HashSet<u64> {
        let blocks = self.segments.iter().flat_map(|segment| &segment.blocks);
        blocks.filter(|block| block.state == state).map(|block| block.address).collect()
    }

    fn frees_its_own(&self) -> bool {
        let mut allocated = HashSet::default();
        self.events.iter().any(|event| {
            allocated.extend((event.action == Alloc).then_some(event.address));
            event.action == FreeCompleted && allocated.contains(&event.address)
        })
    }

    /// A trace that lost its start has blocks from before it, or segments that it never uses. Fixed segments tell more:
    /// those made while recording have a stack.
    fn grew_unseen(&self, expandable: bool) -> bool {
        let mut allocated = HashSet::default();
        let frees_older = self.events.iter().any(|event| {
            allocated.extend((event.action == Alloc).then_some(event.address));
            event.action == FreeCompleted && !allocated.contains(&event.address)
        });
        let is_recorded = |segment: &&&Segment| segment.expandable || segment.stack != StackId::default();
        let of_the_kind = self.segments.iter().filter(|segment| segment.expandable == expandable);
        let mut recorded = of_the_kind.filter(is_recorded).peekable();
        !frees_older
            && self.blocks(BlockState::Allocated).is_subset(&allocated)
            && recorded.peek().is_some()
            && recorded.all(|segment| expandable || allocated.contains(&segment.address))
    }

    /// Whether some of the memory that it took is gone at the end.
    fn outgrows_the_end(&self, growth: Action) -> bool {
        let mut ranges: Vec<_> = self.segments.iter().map(|segment| (segment.address, segment.size)).collect();
        ranges.sort_unstable();
        let is_gone = |event: &Event| {
            let around = ranges[..ranges.partition_point(|&(address, _)| address <= event.address)].last();
            around.is_none_or(|&(address, size)| event.range().end > address + size)
        };
        self.repeats(growth) || self.all(growth).any(is_gone)
    }

    /// A request that fails first empties the cache. Only stacks tell that from a call to `empty_cache`.
    fn ends_in_a_retry(&self) -> bool {
        let mut after_last_request = self.events.iter().rev().take_while(|event| event.action != Alloc);
        let is_retry = |event: &Event| {
            matches!(event.action, SegmentFree | SegmentUnmap)
                && event.cache.pool == 0
                && event.stack != StackId::default()
                && !releases::is_named(self.snapshot, event.stack)
        };
        after_last_request.any(is_retry) && releases::have_own_stacks(self.events)
    }
}
