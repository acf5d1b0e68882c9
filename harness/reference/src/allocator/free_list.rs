//! A pool's free blocks in best-fit order, which is the hot spot of a replay.
//!
//! Blocks are spread over bins by size, eight bins to a power of two, and a bitmap tells which bins have any. A bin is a
//! short sorted list that is linked through the blocks, so that one is taken out with no search. A crowded bin puts the
//! rest into a tree, so that no operation takes linear time.

use std::{collections::BTreeSet, hint::select_unpredictable, iter::successors, ops::Bound};

use super::{
    arena::{Arena, Id},
    block::{Block, Key, Links},
};

const BINS: usize = u128::BITS as usize;
const MAX_LISTED: u32 = 64;

pub(super) struct FreeList {
    /// The [`class`] of the first bin. That bin takes the smaller blocks too, and the last takes the larger.
    first_class: usize,
    bins: Vec<Bin>,
    /// A bit for each bin that has blocks.
    occupied: u128,
}

#[derive(Default)]
struct Bin {
    /// The head of the list.
    best: Option<Id>,
    overflow: BTreeSet<Key>,
    /// In the list and the tree together.
    count: u32,
}

/// The exponent of a size and the three bits after its first, which a float has side by side.
#[inline]
fn class(size: u64) -> usize {
    ((size as i64 as f64).to_bits() >> (f64::MANTISSA_DIGITS - 4)) as usize
}

impl FreeList {
    pub fn for_sizes_from(size: u64) -> Self {
        Self { first_class: class(size), bins: Vec::new(), occupied: 0 }
    }

    #[inline]
    fn bin_of(&self, size: u64) -> usize {
        class(size).saturating_sub(self.first_class).min(BINS - 1)
    }

    #[inline(always)]
    pub fn insert(&mut self, blocks: &mut Arena<Block>, id: Id) {
        let bin = self.bin_of(blocks[id].size);
        if bin >= self.bins.len() {
            self.bins.resize_with(bin + 1, Bin::default);
        }
        blocks[id].links = Links { bin: bin as u8, ..self.bins[bin].insert(blocks, id) };
        self.occupied |= 1 << bin;
    }

    #[inline(always)]
    pub fn remove(&mut self, blocks: &mut Arena<Block>, id: Id) {
        let index = blocks[id].links.bin;
        let bin = &mut self.bins[usize::from(index)];
        bin.remove(blocks, id);
        self.occupied ^= u128::from(bin.count == 0) << index;
    }

    /// The best fit: the first key of at least this size.
    #[inline(always)]
    pub fn first_of_size(&self, blocks: &Arena<Block>, size: u64) -> Option<Key> {
        // This bound comes after every key of a smaller size.
        let bound = Key { size: size - 1, rank: u64::MAX, offset: u64::MAX, id: Id::FIRST };
        self.search(blocks, self.bin_of(size), bound, |key| key.size >= size)
    }

    pub fn after(&self, blocks: &Arena<Block>, bound: Key) -> Option<Key> {
        self.search(blocks, self.bin_of(bound.size), bound, |key| bound.precedes(key))
    }

    /// The keys of at least this size, in order.
    pub fn at_least(&self, blocks: &Arena<Block>, size: u64) -> impl Iterator<Item = Key> {
        successors(self.first_of_size(blocks, size), |&key| self.after(blocks, key))
    }

    pub fn iter(&self, blocks: &Arena<Block>) -> impl Iterator<Item = Key> {
        self.at_least(blocks, super::BLOCK_SIZE)
    }

    /// The first key after `bound`, from `bin` on. `is_after` is the cheapest way to tell.
    #[inline(always)]
    fn search(&self, blocks: &Arena<Block>, bin: usize, bound: Key, is_after: impl Fn(&Key) -> bool) -> Option<Key> {
        let mut candidates = self.occupied & (u128::MAX << bin);
        while candidates != 0 {
            let found = self.bins[candidates.trailing_zeros() as usize].search(blocks, bound, &is_after);
            if found.is_some() {
                return found;
            }
            candidates &= candidates - 1;
        }
        None
    }
}

impl Bin {
    /// Returns the links that the block is to have.
    #[inline(always)]
    fn insert(&mut self, blocks: &mut Arena<Block>, id: Id) -> Links {
        let key = blocks[id].key(id);
        self.count += 1;
        if self.count > MAX_LISTED {
            self.overflow.insert(key);
            return Links::UNLISTED;
        }
        let (mut better, mut worse) = (None, self.best);
        while let Some(other) = worse
            && blocks[other].key(other).precedes(&key)
        {
            (better, worse) = (worse, blocks[other].links.worse);
        }
        *self.link_from(blocks, better) = Some(id);
        blocks[worse].links.better = Some(id);
        Links { listed: true, better, worse, ..Links::UNLISTED }
    }

    #[inline(always)]
    fn remove(&mut self, blocks: &mut Arena<Block>, id: Id) {
        let Links { listed, better, worse, .. } = blocks[id].links;
        self.count -= 1;
        if listed {
            *self.link_from(blocks, better) = worse;
            blocks[worse].links.better = better;
        } else {
            self.overflow.remove(&blocks[id].key(id));
        }
    }

    #[inline(always)]
    fn search(&self, blocks: &Arena<Block>, bound: Key, is_after: impl Fn(&Key) -> bool) -> Option<Key> {
        let ids = successors(self.best, |&id| blocks[id].links.worse);
        let listed = ids.map(|id| blocks[id].key(id)).find(is_after);
        if self.overflow.is_empty() {
            return listed;
        }
        self.overflow.range((Bound::Excluded(bound), Bound::Unbounded)).copied().take(1).chain(listed).min()
    }

    /// The link that leads on from a block, or else into the list.
    #[inline(always)]
    fn link_from<'a>(&'a mut self, blocks: &'a mut Arena<Block>, block: Option<Id>) -> &'a mut Option<Id> {
        select_unpredictable(block.is_some(), &mut blocks[block].links.worse, &mut self.best)
    }
}
