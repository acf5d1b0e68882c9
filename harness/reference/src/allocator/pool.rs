//! A pool: the free blocks of one stream and one size class, in best-fit order.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::{Stream, block::Id};

pub(super) fn index(stream: Stream, large: bool) -> usize {
    usize::from(stream.0) * 2 + usize::from(large)
}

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

impl FreeList {
    #[inline]
    pub fn insert(&mut self, key: Key) {
        let bin = bin_of(key.size);
        if bin >= self.bins.len() {
            self.bins.resize_with(bin + 1, || Bin::Few(Vec::new()));
        }
        self.occupied |= 1 << bin;
        match &mut self.bins[bin] {
            Bin::Few(keys) if keys.len() == FEW => self.bins[bin] = Bin::Many(keys.drain(..).chain([key]).collect()),
            Bin::Few(keys) => {
                let mut at = keys.len();
                keys.push(key);
                while at > 0 && keys[at - 1] < key {
                    keys[at] = keys[at - 1];
                    at -= 1;
                }
                keys[at] = key;
            }
            Bin::Many(keys) => _ = keys.insert(key),
        }
    }

    #[inline]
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
            Bin::Many(keys) => {
                keys.remove(&key);
                let emptied = keys.is_empty();
                if emptied {
                    self.bins[bin] = Bin::Few(Vec::new());
                }
                emptied
            }
        };
        self.occupied &= !(u128::from(emptied) << bin);
    }

    /// The best fit: the first key of at least this size.
    #[inline]
    pub fn first_of_size(&self, size: u64) -> Option<Key> {
        // This bound comes after every key of a smaller size.
        self.after(Key { size: size - 1, rank: u64::MAX, offset: u64::MAX, id: Id::FIRST })
    }

    #[inline]
    pub fn after(&self, bound: Key) -> Option<Key> {
        let mut candidates = self.occupied & (u128::MAX << bin_of(bound.size));
        while candidates != 0 {
            let found = match &self.bins[candidates.trailing_zeros() as usize] {
                Bin::Few(keys) => keys.iter().rfind(|&&key| key > bound),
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
