//! Blocks and segments, and the arena that links them by index.

use std::{
    num::NonZeroU32,
    ops::{Index, IndexMut},
};

use super::pool::Key;

/// A place in an [`Arena`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(NonZeroU32);

impl Id {
    pub const FIRST: Self = Self(NonZeroU32::MIN);

    #[inline]
    pub fn slot(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// One allocation from the device, or one range of addresses for an expandable segment.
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
    #[inline]
    pub fn is_cached(&self) -> bool {
        matches!(self.state, State::Cached { .. })
    }

    pub fn is_unmapped(&self) -> bool {
        self.state == State::Unmapped
    }

    #[inline]
    pub fn is_whole_segment(&self) -> bool {
        self.prev.is_none() && self.next.is_none()
    }

    #[inline]
    pub fn key(&self, id: Id) -> Key {
        Key { size: self.size, rank: self.rank, offset: self.offset, id }
    }
}

impl Arena<Block> {
    /// Cuts a block down to `size`, and returns the remainder, which starts in the same state.
    #[inline]
    pub fn split(&mut self, id: Id, size: u64) -> Id {
        let whole = self[id];
        let remainder =
            self.insert(Block { offset: whole.offset + size, size: whole.size - size, prev: Some(id), ..whole });
        if let Some(next) = whole.next {
            self[next].prev = Some(remainder);
        }
        self[id].size = size;
        self[id].next = Some(remainder);
        remainder
    }

    /// The reverse of [`Self::split`].
    #[inline]
    pub fn absorb_next(&mut self, id: Id) {
        let absorbed = self[id].next.expect("only a block with a neighbour merges");
        let Block { size, next, .. } = self[absorbed];
        self.remove(absorbed);
        if let Some(next) = next {
            self[next].prev = Some(id);
        }
        self[id].size += size;
        self[id].next = next;
    }
}

/// A vector whose places are reused. A removed item stays in place until then, which keeps look-ups free of checks.
pub(super) struct Arena<T> {
    items: Vec<T>,
    vacant: Vec<Id>,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { items: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Arena<T> {
    #[inline]
    pub fn insert(&mut self, item: T) -> Id {
        if let Some(id) = self.vacant.pop() {
            self[id] = item;
            return id;
        }
        self.items.push(item);
        Id(u32::try_from(self.items.len()).ok().and_then(NonZeroU32::new).expect("under 2^32 items"))
    }

    #[inline]
    pub fn remove(&mut self, id: Id) {
        self.vacant.push(id);
    }

    pub fn len(&self) -> usize {
        self.items.len() - self.vacant.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let mut live = vec![true; self.items.len()];
        self.vacant.iter().for_each(|id| live[id.slot()] = false);
        self.items.iter().zip(live).filter_map(|(item, live)| live.then_some(item))
    }
}

impl<T> Index<Id> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        &self.items[id.slot()]
    }
}

impl<T> IndexMut<Id> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.items[id.slot()]
    }
}
