//! Blocks and segments.

use std::hint::select_unpredictable;

use super::arena::{Arena, Id};

/// One allocation from the device, or one range of addresses for an expandable segment.
#[derive(Default)]
pub(super) struct Segment {
    pub address: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Orders the block's segment among others, by the tie rule.
    pub rank: u64,
    pub offset: u64,
    pub size: u64,
    pub state: State,
    /// The neighbours in the segment.
    pub prev: Option<Id>,
    pub next: Option<Id>,
    pub segment: Id,
    pub pool: u32,
    /// These mean something only while it is cached.
    pub links: Links,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Allocated {
        requested: u64,
    },
    /// Freed, but other streams have yet to pass this many events.
    Awaiting {
        requested: u64,
        events: u32,
    },
    Cached {
        since: u64,
    },
    /// Addresses of an expandable segment with no memory behind them.
    Unmapped,
}

/// A free block's place in its bin.
#[derive(Clone, Copy)]
pub(super) struct Links {
    pub bin: u16,
    pub better: Option<Id>,
    pub worse: Option<Id>,
}

impl Links {
    /// Of a block in no bin.
    pub const UNLISTED: Self = Self { bin: u16::MAX, better: None, worse: None };
}

/// What free blocks are sorted by. The order of the fields is the order of preference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub size: u64,
    pub rank: u64,
    pub offset: u64,
    pub id: Id,
}

impl Key {
    /// As `<`, but with no branch to mispredict.
    #[inline(always)]
    pub fn precedes(&self, other: &Self) -> bool {
        let lead = |key: &Self| u128::from(key.size) << 64 | u128::from(key.rank);
        let tail = |key: &Self| u128::from(key.offset) << 64 | key.id.slot() as u128;
        lead(self) < lead(other) + u128::from(tail(self) < tail(other))
    }
}

impl State {
    #[inline]
    pub fn requested(self) -> u64 {
        match self {
            Self::Allocated { requested } | Self::Awaiting { requested, .. } => requested,
            Self::Cached { .. } | Self::Unmapped => 0,
        }
    }
}

impl Block {
    /// What a missing neighbour reads as: a block that is not free, and so never merges.
    pub const MISSING: Self = Self {
        rank: 0,
        offset: 0,
        size: 0,
        state: State::Allocated { requested: 0 },
        prev: None,
        next: None,
        segment: Id::FIRST,
        pool: 0,
        links: Links::UNLISTED,
    };

    #[inline]
    pub fn is_cached(&self) -> bool {
        matches!(self.state, State::Cached { .. })
    }

    pub fn is_unmapped(&self) -> bool {
        self.state == State::Unmapped
    }

    #[inline]
    pub fn is_whole_segment(&self) -> bool {
        self.prev.is_none() & self.next.is_none()
    }

    /// What it adds to `inactive_split` while it is cached.
    #[inline]
    pub fn stranded(&self) -> u64 {
        select_unpredictable(self.is_whole_segment(), 0, self.size)
    }

    #[inline]
    pub fn key(&self, id: Id) -> Key {
        Key { size: self.size, rank: self.rank, offset: self.offset, id }
    }
}

impl Arena<Block> {
    /// Cuts a block down to `size`, and returns the remainder, which starts in the same state.
    #[inline(always)]
    pub fn split(&mut self, id: Id, size: u64) -> Id {
        let whole = self[id];
        let remainder =
            self.insert(Block { offset: whole.offset + size, size: whole.size - size, prev: Some(id), ..whole });
        self[whole.next].prev = Some(remainder);
        let block = &mut self[id];
        (block.size, block.next) = (size, Some(remainder));
        remainder
    }

    /// Joins a block with those of its neighbours that are alike, and returns the whole. `unlist` gets each of those first.
    #[inline(always)]
    pub fn merge(&mut self, id: Id, is_alike: fn(&Block) -> bool, mut unlist: impl FnMut(&mut Self, Id)) -> Id {
        let Block { prev, next, .. } = self[id];
        if is_alike(&self[next])
            && let Some(next) = next
        {
            unlist(self, next);
            self.absorb(id, next);
        }
        if is_alike(&self[prev])
            && let Some(prev) = prev
        {
            unlist(self, prev);
            self.absorb(prev, id);
            return prev;
        }
        id
    }

    /// The reverse of [`Self::split`].
    #[inline(always)]
    fn absorb(&mut self, id: Id, absorbed: Id) {
        let Block { size, next, .. } = self[absorbed];
        self.remove(absorbed);
        self[next].prev = Some(id);
        let block = &mut self[id];
        (block.size, block.next) = (block.size + size, next);
    }
}
