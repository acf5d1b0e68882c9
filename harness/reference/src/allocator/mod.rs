//! PyTorch's CUDA caching allocator.
//!
//! It takes *segments* from a [`Device`] and cuts them into *blocks*. A freed block merges with its free neighbours and
//! waits in a *pool*, of which each stream has a small and a large one. Segments go back only on request or under
//! pressure. CUDA graphs and `MemPool`s have *private pools*. This file holds the common path, where a pool has a block to give.

mod arena;
mod block;
mod checker;
mod checkpoint;
mod conf;
mod device;
mod expandable;
mod free_list;
mod pool;
mod pressure;
mod private;
mod restore;
mod settings;
mod snapshot;
mod streams;

use std::hint::select_unpredictable;

use arena::{Arena, Id};
use block::{Block, Segment, State};
pub use checkpoint::{Checkpoint, SavedBlock};
pub use conf::ConfError;
pub use device::{Device, SimulatedDevice, Stream};
use pool::Pool;
use private::PrivatePools;
pub use private::{PoolOptions, PrivatePool};
use serde::{Deserialize, Serialize};
pub use settings::{BLOCK_SIZE, SMALL_LIMIT, Settings, Ties};
pub use snapshot::{BlockMap, BlockState, CachedBlock, SegmentMap, Snapshot};
use streams::StreamUses;

/// The counters of `torch.cuda.memory_stats()`, in bytes or events.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    /// In blocks that a caller holds.
    pub allocated: u64,
    /// Taken from the device.
    pub reserved: u64,
    /// What was asked for the active blocks, before rounding.
    pub requested: u64,
    /// In blocks that a caller holds or a stream still uses.
    pub active: u64,
    /// Free, but in a segment that cannot be released because part of it is active.
    pub inactive_split: u64,
    pub peak_allocated: u64,
    pub peak_reserved: u64,
    pub device_allocs: u64,
    pub device_frees: u64,
    pub retries: u64,
    pub ooms: u64,
}

impl Stats {
    /// `change` wraps where it is negative. PyTorch leaves expandable segments out.
    #[inline(always)]
    fn count_stranded(&mut self, pool: &Pool, change: u64) {
        self.inactive_split = self.inactive_split.wrapping_add(select_unpredictable(pool.expandable, 0, change));
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no room for {requested} bytes: {allocated} are allocated and {reserved} reserved, of {limit}")]
pub struct OutOfMemory {
    pub requested: u64,
    pub allocated: u64,
    pub reserved: u64,
    /// The capacity, or the share of it that the process may use.
    pub limit: u64,
}

/// A block that the caller holds until [`Allocator::free`]. A request for no bytes gets none.
#[derive(Debug)]
#[must_use = "a block stays allocated until it is freed"]
pub struct Allocation(Option<Id>);

/// Where a block lies. In an expandable segment, the unbroken run of mapped pages counts as the segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub segment_size: u64,
}

pub struct Allocator<D: Device = SimulatedDevice> {
    device: D,
    settings: Settings,
    blocks: Arena<Block>,
    segments: Arena<Segment>,
    /// Indexed by [`pool::index`] and [`pool::private_index`].
    pools: Vec<Pool>,
    private: PrivatePools,
    capturing: bool,
    uses: StreamUses<D::Event>,
    stats: Stats,
    segments_made: u64,
    /// The clock by which cached large blocks age.
    large_requests: u64,
}

impl Default for Allocator {
    fn default() -> Self {
        Self::new(SimulatedDevice::default(), Settings::default())
    }
}

impl<D: Device> Allocator<D> {
    pub fn new(device: D, settings: Settings) -> Self {
        Self {
            device,
            settings,
            blocks: Arena::new(Block::MISSING),
            segments: Arena::new(Segment::default()),
            pools: Vec::new(),
            private: PrivatePools::default(),
            capturing: false,
            uses: StreamUses::default(),
            stats: Stats::default(),
            segments_made: 0,
            large_requests: 0,
        }
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn device(&self) -> &D {
        &self.device
    }

    pub fn device_mut(&mut self) -> &mut D {
        &mut self.device
    }

    pub fn reset_peaks(&mut self) {
        self.stats.peak_allocated = self.stats.allocated;
        self.stats.peak_reserved = self.stats.reserved;
    }

    pub fn allocate(&mut self, requested: u64, stream: Stream) -> Result<Allocation, OutOfMemory> {
        self.serve(requested, |allocator, large| allocator.open(pool::index(stream, large)))
    }

    /// `pool_for` gives the pool of a small or a large request.
    #[inline(always)]
    fn serve(
        &mut self,
        requested: u64,
        pool_for: impl FnOnce(&mut Self, bool) -> usize,
    ) -> Result<Allocation, OutOfMemory> {
        match requested {
            0 => return Ok(Allocation(None)),
            // PyTorch turns these away before the allocator sees them, so no counter moves.
            settings::REQUEST_LIMIT.. => return Err(self.out_of_memory(requested)),
            _ => self.collect_finished(),
        }
        let size = self.settings.round(requested);
        let pool = pool_for(self, size > SMALL_LIMIT);
        self.large_requests += u64::from(pool::is_shared_and_large(pool));
        let id = match self.best_fit(pool, size) {
            Some(id) => id,
            None => self.obtain(pool, size).ok_or_else(|| self.out_of_memory(requested))?,
        };
        self.take(id, size);
        Ok(self.hand_out(id, requested))
    }

    /// Takes a cached block out of its pool, and leaves there what `size` does not need.
    #[inline(always)]
    fn take(&mut self, id: Id, size: u64) {
        let block = &self.blocks[id];
        let pool = &mut self.pools[block.pool as usize];
        let (spare, mut stranded) = (block.size - size, block.stranded().wrapping_neg());
        pool.free.remove(&mut self.blocks, id);
        if !pool.no_split & self.settings.splits(size, spare, pool.expandable) {
            let remainder = self.blocks.split(id, size);
            self.blocks[remainder].state = State::Cached { since: self.large_requests };
            pool.free.insert(&mut self.blocks, remainder);
            stranded = stranded.wrapping_add(spare);
        }
        self.stats.count_stranded(pool, stranded);
    }

    pub fn free(&mut self, allocation: Allocation) {
        let Allocation(Some(id)) = allocation else { return };
        self.stats.allocated -= self.blocks[id].size;
        if !self.await_streams(id) {
            self.retire(id);
        }
    }

    /// The address alone costs less to find than the [`Placement`].
    pub fn address(&self, allocation: &Allocation) -> Option<u64> {
        Some(self.address_of(&self.blocks[allocation.0?]))
    }

    pub fn placement(&self, allocation: &Allocation) -> Option<Placement> {
        let block = &self.blocks[allocation.0?];
        let run = self.mapped_run(block);
        Some(Placement {
            address: self.address_of(block),
            size: block.size,
            offset: block.offset - run.start,
            segment_size: run.end - run.start,
        })
    }

    #[inline]
    fn open(&mut self, pool: usize) -> usize {
        if pool >= self.pools.len() {
            self.open_up_to(pool);
        }
        pool
    }

    #[cold]
    fn open_up_to(&mut self, pool: usize) {
        let expandable = self.settings.expandable_segments;
        self.pools.extend((self.pools.len()..=pool).map(|index| Pool::new(index, expandable)));
    }

    #[inline]
    fn hand_out(&mut self, id: Id, requested: u64) -> Allocation {
        let block = &mut self.blocks[id];
        block.state = State::Allocated { requested };
        self.stats.allocated += block.size;
        self.stats.active += block.size;
        self.stats.requested += requested;
        self.stats.peak_allocated = self.stats.peak_allocated.max(self.stats.allocated);
        Allocation(Some(id))
    }

    #[inline(always)]
    fn best_fit(&mut self, pool: usize, size: u64) -> Option<Id> {
        let mut id = self.pools[pool].free.first_of_size(&self.blocks, size)?;
        if self.pools[pool].expandable {
            id = self.spare_growable(pool, id);
        }
        self.settings.may_serve(size, self.blocks[id].size).then_some(id)
    }

    /// Returns a block that nothing uses any more to its pool.
    #[inline(always)]
    fn retire(&mut self, id: Id) {
        let block = &self.blocks[id];
        self.stats.active -= block.size;
        self.stats.requested -= block.state.requested();
        self.merge_and_cache(id);
    }

    /// Returns the merged block.
    #[inline(always)]
    fn merge_and_cache(&mut self, id: Id) -> Id {
        let Block { size, pool, .. } = self.blocks[id];
        let pool = &mut self.pools[pool as usize];
        let merged = self.blocks.merge(
            id,
            Block::is_cached,
            #[inline(always)]
            |blocks, id| pool.free.remove(blocks, id),
        );
        let block = &mut self.blocks[merged];
        block.state = State::Cached { since: self.large_requests };
        // The neighbours that it took in were all stranded.
        self.stats.count_stranded(pool, block.stranded().wrapping_sub(block.size - size));
        pool.free.insert(&mut self.blocks, merged);
        merged
    }

    fn cache(&mut self, id: Id) {
        let block = &mut self.blocks[id];
        let pool = &mut self.pools[block.pool as usize];
        block.state = State::Cached { since: self.large_requests };
        self.stats.count_stranded(pool, block.stranded());
        pool.free.insert(&mut self.blocks, id);
    }

    /// Takes a block out of its pool, which has to happen before its size or its neighbours change.
    fn uncache(&mut self, id: Id) {
        let block = &self.blocks[id];
        let pool = &mut self.pools[block.pool as usize];
        self.stats.count_stranded(pool, block.stranded().wrapping_neg());
        pool.free.remove(&mut self.blocks, id);
    }

    /// Adds a segment as one block, in no pool yet.
    fn add_segment(&mut self, pool: usize, address: u64, size: u64) -> Id {
        self.segments_made += 1;
        let rank = match self.settings.ties {
            Ties::Oldest => self.segments_made,
            Ties::Address => address,
        };
        let segment = self.segments.insert(Segment { address, size });
        self.blocks.insert(Block { rank, size, state: State::Unmapped, segment, pool: pool as u32, ..Block::MISSING })
    }

    /// Forgets the segment of which `id` is the only block, and returns its address and size.
    fn remove_segment(&mut self, id: Id) -> (u64, u64) {
        let segment = self.blocks[id].segment;
        let range = (self.segments[segment].address, self.segments[segment].size);
        self.segments.remove(segment);
        self.blocks.remove(id);
        range
    }

    fn address_of(&self, block: &Block) -> u64 {
        self.segments[block.segment].address.wrapping_add(block.offset)
    }

    fn count_reserved(&mut self, size: u64) {
        self.stats.device_allocs += 1;
        self.stats.reserved += size;
        self.stats.peak_reserved = self.stats.peak_reserved.max(self.stats.reserved);
    }

    fn count_released(&mut self, size: u64) {
        self.stats.device_frees += 1;
        self.stats.reserved -= size;
    }

    #[cold]
    fn out_of_memory(&self, requested: u64) -> OutOfMemory {
        let Stats { allocated, reserved, .. } = self.stats;
        OutOfMemory { requested, allocated, reserved, limit: self.process_limit().unwrap_or(self.device.capacity()) }
    }
}
