//! Expandable segments: a pool reserves a long range of addresses, and maps pages into it as they are needed.

use std::ops::Range;

use super::{
    Allocator, Device,
    arena::{Arena, Id},
    block::{Block, Key, State},
    pool,
    settings::PAGE,
};
use crate::Release;

impl<D: Device> Allocator<D> {
    /// A segment's addresses are in proportion to the capacity, so the capacity can change a run in which the device
    /// gives the same answers. Within this range, which holds the present capacity, it would not have.
    pub fn equivalent_capacities(&self) -> Range<u64> {
        let least_capacity_for = |addresses: u64| addresses - addresses / 9;
        let used = self.pools.iter().enumerate().filter(|(_, pool)| pool.reach > 0);
        used.fold(0..u64::MAX, |all, (index, pool)| {
            let size = self.reservation_size(index);
            let start = least_capacity_for(pool.reach.min(size.saturating_sub(self.page_size(index))) + 1);
            let end = if size > pool.reach { u64::MAX } else { least_capacity_for(size + 1) };
            all.start.max(start)..all.end.min(end)
        })
    }

    /// A block that borders unmapped addresses counts as the size it could grow to, so best fit passes over it.
    #[inline(never)]
    pub(super) fn spare_growable(&mut self, pool: usize, id: Id) -> Id {
        let mut best = self.blocks[id].key(id);
        while self.potential(best) > best.size
            && let Some(next) = self.pools[pool].free.after(&self.blocks, best)
        {
            let (ours, theirs) = (self.potential(best), self.potential(next));
            self.note_reach(pool, best.offset.max(next.offset) + ours.min(theirs));
            if theirs >= ours {
                break;
            }
            best = next;
        }
        best.id
    }

    fn potential(&self, key: Key) -> u64 {
        let next = &self.blocks[self.blocks[key.id].next];
        key.size + if next.is_unmapped() { next.size } else { 0 }
    }

    /// Maps pages until a cached block has `size` bytes. If the device runs out on the way, what was mapped stays.
    pub(super) fn expand(&mut self, pool: usize, size: u64) -> Option<Id> {
        let mut id = self.first_room(pool, size).or_else(|| self.add_expandable_segment(pool, size))?;
        if self.blocks[id].is_unmapped() {
            id = self.map_front(id, size)?;
        }
        while self.blocks[id].size < size {
            id = self.map_front(self.blocks[id].next?, size - self.blocks[id].size)?;
        }
        Some(id)
    }

    /// The start of the first stretch of free and unmapped blocks that has a gap in it and spans `size`.
    fn first_room(&self, pool: usize, size: u64) -> Option<Id> {
        let is_spare = |&id: &Id| self.blocks[id].is_cached() || self.blocks[id].is_unmapped();
        let mut starts =
            self.pools[pool].unmapped.values().map(|&gap| self.blocks[gap].prev.filter(is_spare).unwrap_or(gap));
        starts.find(|&start| {
            let mut room = 0;
            std::iter::successors(Some(start), |&id| self.blocks[id].next.filter(is_spare)).any(|id| {
                room += self.blocks[id].size;
                room >= size
            })
        })
    }

    /// An eighth more than the device holds, which leaves room to map at the end what was unmapped earlier.
    pub(super) fn reservation_size(&self, pool: usize) -> u64 {
        let capacity = self.device.capacity();
        (capacity + capacity / 8).next_multiple_of(self.page_size(pool))
    }

    fn add_expandable_segment(&mut self, pool: usize, needed: u64) -> Option<Id> {
        let size = self.reservation_size(pool);
        // A pool takes a second segment only because its first is too short.
        self.note_reach(pool, if self.pools[pool].unmapped.is_empty() { needed } else { size.max(needed) });
        // Older releases reserve the range all the same, and later blocks go there.
        if size < needed && self.settings.release >= Release::V2_16 {
            return None;
        }
        let address = self.device.reserve_addresses(size);
        let id = self.add_segment(pool, address, size);
        self.list_unmapped(id);
        Some(id)
    }

    /// Maps the pages that cover up to `wanted` bytes of an unmapped block. Returns the cached block that they join.
    fn map_front(&mut self, id: Id, wanted: u64) -> Option<Id> {
        let block = self.blocks[id];
        let page = self.page_size(block.pool as usize);
        let size = wanted.min(block.size).next_multiple_of(page);
        self.note_reach(block.pool as usize, block.offset + size);
        if !self.device.map(self.address_of(&block), size, page) {
            return None;
        }
        self.unlist_unmapped(id);
        if size < block.size {
            let rest = self.blocks.split(id, size);
            self.list_unmapped(rest);
        }
        self.count_reserved(size);
        Some(self.merge_and_cache(id))
    }

    /// Unmaps the whole pages inside a cached block, and drops the segment if none of it is left.
    pub(super) fn unmap_free_pages(&mut self, mut id: Id) {
        let block = self.blocks[id];
        let page = self.page_size(block.pool as usize);
        let Range { start, end } = self.whole_pages(&block);
        if start >= end {
            return;
        }
        self.uncache(id);
        if start > block.offset {
            let head = id;
            id = self.blocks.split(head, start - block.offset);
            self.cache(head);
        }
        if end < block.offset + block.size {
            let tail = self.blocks.split(id, end - start);
            self.cache(tail);
        }
        // Unlike freeing, unmapping does not wait for kernels that may still use the memory.
        self.device.synchronize(self.pools[block.pool as usize].stream);
        self.device.unmap(self.address_of(&self.blocks[id]), end - start, page);
        self.count_released(end - start);

        let (gaps, base) = (&mut self.pools[block.pool as usize].unmapped, self.segments[block.segment].address);
        let unlist = |blocks: &mut Arena<Block>, gap: Id| _ = gaps.remove(&base.wrapping_add(blocks[gap].offset));
        let id = self.blocks.merge(id, Block::is_unmapped, unlist);
        if self.blocks[id].is_whole_segment() {
            let (address, size) = self.remove_segment(id);
            self.device.release_addresses(address, size);
        } else {
            self.list_unmapped(id);
        }
    }

    /// The offsets of the pages that lie wholly inside a block.
    pub(super) fn whole_pages(&self, block: &Block) -> Range<u64> {
        let page = self.page_size(block.pool as usize);
        block.offset.next_multiple_of(page)..(block.offset + block.size) / page * page
    }

    /// The offsets of the unbroken mapped memory around a block: its whole segment, unless that is expandable.
    pub(super) fn mapped_run(&self, block: &Block) -> Range<u64> {
        let gaps = &self.pools[block.pool as usize].unmapped;
        let in_segment = |(_, &gap): (_, &Id)| Some(&self.blocks[gap]).filter(|gap| gap.segment == block.segment);
        let before = gaps.range(..self.address_of(block)).next_back().and_then(in_segment);
        let after = gaps.range(self.address_of(block)..).next().and_then(in_segment);
        before.map_or(0, |gap| gap.offset + gap.size)..after.map_or(self.segments[block.segment].size, |gap| gap.offset)
    }

    pub(super) fn page_size(&self, pool: usize) -> u64 {
        if pool::is_large(pool) { self.settings.large_segment_size } else { PAGE }
    }

    pub(super) fn note_reach(&mut self, pool: usize, offset: u64) {
        self.pools[pool].reach = self.pools[pool].reach.max(offset);
    }

    pub(super) fn list_unmapped(&mut self, id: Id) {
        self.blocks[id].state = State::Unmapped;
        let address = self.address_of(&self.blocks[id]);
        self.pools[self.blocks[id].pool as usize].unmapped.insert(address, id);
    }

    fn unlist_unmapped(&mut self, id: Id) {
        let address = self.address_of(&self.blocks[id]);
        self.pools[self.blocks[id].pool as usize].unmapped.remove(&address);
    }
}
