//! What the allocator needs from a GPU, and a simulated one.

use serde::{Deserialize, Serialize};

/// A CUDA stream, by number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Stream(pub u16);

impl Stream {
    pub const DEFAULT: Self = Self(0);
}

/// The driver calls under the allocator. Sizes and addresses are in bytes.
pub trait Device {
    /// A point in a stream's work.
    type Event;

    fn capacity(&self) -> u64;

    /// `cudaMalloc`: an address, or `None` if there is no room.
    fn allocate(&mut self, size: u64) -> Option<u64>;
    fn free(&mut self, address: u64, size: u64);

    /// Addresses for an expandable segment, with no memory behind them.
    fn reserve_addresses(&mut self, size: u64) -> u64;
    fn release_addresses(&mut self, address: u64, size: u64);
    /// Backs reserved addresses with pages of `page` bytes: all of them or, if there is no room, none.
    fn map(&mut self, address: u64, size: u64, page: u64) -> bool;
    fn unmap(&mut self, address: u64, size: u64, page: u64);

    fn record(&mut self, stream: Stream) -> Self::Event;
    fn has_passed(&self, event: &Self::Event) -> bool;
    fn wait_for(&mut self, event: &Self::Event);

    /// Waits for all the work on a stream.
    fn synchronize(&mut self, stream: Stream) {
        let event = self.record(stream);
        self.wait_for(&event);
    }
}

/// Gives out memory until its capacity is reached, each segment below the last. Work stays pending until waited for.
#[derive(Debug)]
pub struct SimulatedDevice {
    capacity: u64,
    used: u64,
    lowest_address: u64,
    /// Indexed by stream.
    work: Vec<Work>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Work {
    launched: u64,
    finished: u64,
}

impl Default for SimulatedDevice {
    fn default() -> Self {
        Self::new(Self::DEFAULT_CAPACITY)
    }
}

impl SimulatedDevice {
    pub const DEFAULT_CAPACITY: u64 = 80 << 30;
    /// Keeps the allocator's sums far from overflow.
    pub const MAX_CAPACITY: u64 = 1 << 60;

    /// # Panics
    /// If `capacity` is over [`Self::MAX_CAPACITY`].
    pub fn new(capacity: u64) -> Self {
        assert!(capacity <= Self::MAX_CAPACITY, "a capacity of {capacity} bytes is too large");
        Self { capacity, used: 0, lowest_address: 0, work: Vec::new() }
    }

    /// Queues work on a stream.
    pub fn launch(&mut self, stream: Stream) {
        let index = usize::from(stream.0);
        if index >= self.work.len() {
            self.work.resize(index + 1, Work::default());
        }
        self.work[index].launched += 1;
    }

    pub fn synchronize_all(&mut self) {
        self.work.iter_mut().for_each(|work| work.finished = work.launched);
    }

    fn work(&self, stream: Stream) -> Work {
        self.work.get(usize::from(stream.0)).copied().unwrap_or_default()
    }

    fn take(&mut self, size: u64) -> bool {
        let fits = size <= self.capacity - self.used;
        self.used += if fits { size } else { 0 };
        fits
    }
}

impl Device for SimulatedDevice {
    /// A stream, and how much had been launched on it.
    type Event = (Stream, u64);

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        self.take(size).then(|| self.reserve_addresses(size))
    }

    fn free(&mut self, _address: u64, size: u64) {
        self.used -= size;
    }

    fn reserve_addresses(&mut self, size: u64) -> u64 {
        self.lowest_address = self.lowest_address.wrapping_sub(size);
        self.lowest_address
    }

    fn release_addresses(&mut self, _address: u64, _size: u64) {}

    fn map(&mut self, _address: u64, size: u64, _page: u64) -> bool {
        self.take(size)
    }

    fn unmap(&mut self, _address: u64, size: u64, _page: u64) {
        self.used -= size;
    }

    fn record(&mut self, stream: Stream) -> Self::Event {
        (stream, self.work(stream).launched)
    }

    fn has_passed(&self, &(stream, launched): &Self::Event) -> bool {
        self.work(stream).finished >= launched
    }

    fn wait_for(&mut self, &(stream, launched): &Self::Event) {
        if let Some(work) = self.work.get_mut(usize::from(stream.0)) {
            work.finished = work.finished.max(launched);
        }
    }
}
