//! The device under a replay: it gives out the addresses that the trace recorded, for as long as there are any.

use memspec_reference::allocator::{Device, Stream};

/// The capacity of a device whose own is not known.
pub const UNLIMITED: u64 = memspec_formats::snapshot::MAX_SIZE;

/// Made-up addresses fall from here, clear of any that a driver gives.
const FIRST_MADE_UP: u64 = 1 << 62;

pub struct TraceDevice {
    capacity: u64,
    /// It counts in the total, of which PyTorch takes a share for its cap and for the addresses of expandable segments.
    pub context: u64,
    used: u64,
    lowest_made_up: u64,
    /// Where the recorded run got memory for the request under way.
    pub offer: Option<u64>,
    /// A lower capacity, for the request under way.
    pub squeeze: Option<u64>,
    /// The least capacity at which something that was refused would have been granted.
    pub least_refused: u64,
}

impl TraceDevice {
    pub fn new(capacity: u64, context: u64) -> Self {
        Self {
            capacity,
            context,
            used: 0,
            lowest_made_up: FIRST_MADE_UP,
            offer: None,
            squeeze: None,
            least_refused: u64::MAX,
        }
    }

    /// Whether this much could be in use in all.
    pub fn admits(&mut self, total: u64) -> bool {
        let fits = total <= self.squeeze.unwrap_or(u64::MAX).min(self.capacity);
        if !fits {
            self.least_refused = self.least_refused.min(total);
        }
        fits
    }

    fn take(&mut self, size: u64) -> bool {
        let fits = self.admits(self.used + size);
        self.used += if fits { size } else { 0 };
        fits
    }
}

impl Device for TraceDevice {
    /// The trace says when each wait ends, so no stream is ever asked.
    type Event = ();

    fn capacity(&self) -> u64 {
        self.capacity + self.context
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        self.take(size).then(|| self.reserve_addresses(size))
    }

    fn free(&mut self, _address: u64, size: u64) {
        self.used -= size;
    }

    fn reserve_addresses(&mut self, size: u64) -> u64 {
        self.offer.take().unwrap_or_else(|| {
            self.lowest_made_up = self.lowest_made_up.wrapping_sub(size);
            self.lowest_made_up
        })
    }

    fn release_addresses(&mut self, _address: u64, _size: u64) {}

    fn map(&mut self, _address: u64, size: u64, _page: u64) -> bool {
        self.take(size)
    }

    fn unmap(&mut self, _address: u64, size: u64, _page: u64) {
        self.used -= size;
    }

    fn record(&mut self, _stream: Stream) {}

    fn has_passed(&self, (): &()) -> bool {
        true
    }

    fn wait_for(&mut self, (): &()) {}
}
