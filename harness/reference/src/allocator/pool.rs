//! A pool: the free blocks of one stream and one size class, in best-fit order.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::{Stream, block::Id};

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

#[derive(Default)]
pub(super) struct Pool {
    pub free: FreeList,
    /// The unmapped blocks of expandable segments, by address, whatever the tie rule.
    pub unmapped: BTreeMap<u64, Id>,
    /// Whether `empty_cache` passes it over.
    pub kept: bool,
}

/// The order of the fields is the order of preference.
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
    fn precedes(&self, other: &Self) -> bool {
        let lead = |key: &Self| u128::from(key.size) << 64 | u128::from(key.rank);
        let tail = |key: &Self| u128::from(key.offset) << 64 | key.id.slot() as u128;
        lead(self) < lead(other) + u128::from(tail(self) < tail(other))
    }
}

/// An ordered set of keys, and the hot spot of a replay. Keys are spread over bins by size, four bins to a power of two,
/// so that most operations touch a vector of a few keys and a bitmap.
#[derive(Default)]
pub(super) struct FreeList {
    bins: Vec<Bin>,
    /// A bit for each bin that has keys.
    occupied: u128,
}

/// A bin that outgrows a short vector becomes a tree until it is empty, so that no operation takes linear time.
enum Bin {
    /// The best key is last: that is the one most often taken, and soon put back.
    Few(Vec<Key>),
    Many(BTreeSet<Key>),
}

const FEW: usize = 64;

#[inline]
fn bin_of(size: u64) -> usize {
    let size = size.max(super::BLOCK_SIZE);
    let power = size.ilog2();
    let quarter = (size >> (power - 2)) as u32 & 3;
    ((power - super::BLOCK_SIZE.ilog2()) * 4 + quarter).min(u128::BITS - 1) as usize
}

impl Bin {
    /// Returns whether that empties it.
    #[cold]
    fn remove_from_tree(&mut self, key: Key) -> bool {
        if let Self::Many(keys) = self
            && keys.remove(&key)
            && !keys.is_empty()
        {
            return false;
        }
        *self = Self::Few(Vec::new());
        true
    }
}

impl FreeList {
    #[inline(always)]
    pub fn insert(&mut self, key: Key) {
        let bin = bin_of(key.size);
        self.occupied |= 1 << bin;
        match self.bins.get_mut(bin) {
            Some(Bin::Few(keys)) if keys.len() < FEW => {
                let mut at = keys.len();
                keys.push(key);
                while at > 0 && keys[at - 1].precedes(&key) {
                    keys[at] = keys[at - 1];
                    at -= 1;
                }
                keys[at] = key;
            }
            _ => self.insert_rarely(bin, key),
        }
    }

    /// Kept apart, so that the common path is short enough to inline.
    #[cold]
    fn insert_rarely(&mut self, bin: usize, key: Key) {
        match self.bins.get_mut(bin) {
            Some(Bin::Few(keys)) => self.bins[bin] = Bin::Many(keys.drain(..).chain([key]).collect()),
            Some(Bin::Many(keys)) => _ = keys.insert(key),
            None => {
                self.bins.resize_with(bin, || Bin::Few(Vec::new()));
                self.bins.push(Bin::Few(vec![key]));
            }
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key) {
        let bin = bin_of(key.size);
        let emptied = match &mut self.bins[bin] {
            Bin::Few(keys) => {
                // Each key moves down a place, until the one to remove has been pushed out.
                let mut carried = keys.pop().expect("the key is listed");
                for place in keys.iter_mut().rev() {
                    if carried.id == key.id {
                        break;
                    }
                    std::mem::swap(place, &mut carried);
                }
                keys.is_empty()
            }
            tree => tree.remove_from_tree(key),
        };
        self.occupied &= !(u128::from(emptied) << bin);
    }

    /// The best fit: the first key of at least this size.
    #[inline]
    pub fn first_of_size(&self, size: u64) -> Option<Key> {
        // This bound comes after every key of a smaller size.
        let bound = Key { size: size - 1, rank: u64::MAX, offset: u64::MAX, id: Id::FIRST };
        self.search(bin_of(size), bound, |key| key.size >= size)
    }

    pub fn after(&self, bound: Key) -> Option<Key> {
        self.search(bin_of(bound.size), bound, |key| *key > bound)
    }

    /// The first key after `bound`, from `bin` on. `is_after` is the cheapest way to tell.
    #[inline(always)]
    fn search(&self, bin: usize, bound: Key, is_after: impl Fn(&Key) -> bool) -> Option<Key> {
        let mut candidates = self.occupied & (u128::MAX << bin);
        while candidates != 0 {
            let found = match &self.bins[candidates.trailing_zeros() as usize] {
                Bin::Few(keys) => keys.iter().rfind(|key| is_after(key)),
                Bin::Many(keys) => keys.range((Bound::Excluded(bound), Bound::Unbounded)).next(),
            };
            if found.is_some() {
                return found.copied();
            }
            candidates &= candidates - 1;
        }
        None
    }

    /// The keys of at least this size, in order.
    pub fn at_least(&self, size: u64) -> impl Iterator<Item = Key> {
        std::iter::successors(self.first_of_size(size), |&key| self.after(key))
    }

    pub fn iter(&self) -> impl Iterator<Item = Key> {
        self.at_least(super::BLOCK_SIZE)
    }
}
