//! A pool: the free and unmapped blocks of one stream and one size class.

use std::collections::BTreeMap;

use super::{BLOCK_SIZE, SMALL_LIMIT, Stream, arena::Id, free_list::FreeList};

#[inline]
pub(super) fn index(stream: Stream, large: bool) -> usize {
    usize::from(stream.0) * 2 + usize::from(large)
}

#[inline]
pub(super) fn is_large(index: usize) -> bool {
    index % 2 == 1
}

pub(super) fn stream(index: usize) -> Stream {
    Stream((index / 2) as u16)
}

pub(super) struct Pool {
    pub free: FreeList,
    /// The unmapped blocks of expandable segments, by address, whatever the tie rule.
    pub unmapped: BTreeMap<u64, Id>,
    /// Whether `empty_cache` passes it over.
    pub kept: bool,
    /// The furthest offset in an expandable segment that any choice has turned on. Past it, the length does not matter.
    pub reach: u64,
}

impl Pool {
    pub fn new(index: usize) -> Self {
        let free = FreeList::for_sizes_from(if is_large(index) { SMALL_LIMIT } else { BLOCK_SIZE });
        Self { free, unmapped: BTreeMap::new(), kept: false, reach: 0 }
    }
}
