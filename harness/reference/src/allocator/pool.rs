//! A pool: the free and unmapped blocks of one stream and one size class, shared by all requests or private.

use std::collections::BTreeMap;

use super::{PrivatePool, Stream, arena::Id, free_list::FreeList};

/// The pools of streams alternate with private ones, so that finding the first kind takes no look-up.
#[inline]
pub(super) fn index(stream: Stream, large: bool) -> usize {
    usize::from(stream.0) * 4 + usize::from(large)
}

pub(super) fn private_index(nth: usize, large: bool) -> usize {
    nth * 4 + 2 + usize::from(large)
}

#[inline]
pub(super) fn is_large(index: usize) -> bool {
    index % 2 == 1
}

/// Garbage collection knows only these.
#[inline]
pub(super) fn is_shared_and_large(index: usize) -> bool {
    index % 4 == 1
}

pub(super) struct Pool {
    pub free: FreeList,
    /// The unmapped blocks of expandable segments, by address, whatever the tie rule.
    pub unmapped: BTreeMap<u64, Id>,
    pub stream: Stream,
    pub private: Option<PrivatePool>,
    pub expandable: bool,
    pub no_split: bool,
    /// The furthest offset in an expandable segment that any choice has turned on. Past it, the length does not matter.
    pub reach: u64,
}

impl Pool {
    pub fn new(index: usize, expandable: bool) -> Self {
        let free = FreeList::default();
        let stream = Stream((index / 4) as u16);
        Self { free, unmapped: BTreeMap::new(), stream, private: None, expandable, no_split: false, reach: 0 }
    }
}
