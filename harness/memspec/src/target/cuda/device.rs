//! A GPU as the allocator's device.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    rc::Rc,
    sync::Arc,
};

use cudarc::driver::{CudaEvent, CudaStream};
use memspec_reference::{
    Gpu,
    allocator::{Device, SimulatedDevice, Stream},
};

use super::{
    audit::Audit,
    driver::{Driver, Memory},
};

/// Memory, streams and events are the driver's. What hardware cannot be told is kept in a ledger: the capacity, that
/// each segment lies below the last, and that launched work stays pending until it is waited for.
pub struct CudaDevice {
    driver: Driver,
    audit: Rc<Audit>,
    ledger: SimulatedDevice,
    /// By the ledger's address. Pages come before segments, since they have to be dropped first.
    pages: BTreeMap<u64, Memory>,
    segments: BTreeMap<u64, Memory>,
    events: BTreeMap<(Stream, u64), CudaEvent>,
    streams: BTreeMap<Stream, Arc<CudaStream>>,
}

impl CudaDevice {
    /// # Panics
    /// If `capacity` is over [`SimulatedDevice::MAX_CAPACITY`].
    pub fn new(driver: &Driver, capacity: u64) -> Self {
        Self::audited(driver, capacity, Rc::new(Audit::begin(driver)))
    }

    pub(super) fn audited(driver: &Driver, capacity: u64, audit: Rc<Audit>) -> Self {
        Self {
            driver: driver.clone(),
            audit,
            ledger: SimulatedDevice::new(capacity),
            pages: BTreeMap::new(),
            segments: BTreeMap::new(),
            events: BTreeMap::new(),
            streams: BTreeMap::new(),
        }
    }

    /// Where the driver has what lies at this address of the ledger.
    fn on_card(&self, address: u64) -> Option<u64> {
        let (start, segment) = self.segments.range(..=address).next_back()?;
        Some(segment.address() + (address - start))
    }

    fn stream(&mut self, stream: Stream) -> Option<Arc<CudaStream>> {
        Some(match self.streams.entry(stream) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(self.audit.aside(|| self.driver.new_stream())?).clone(),
        })
    }

    fn wait_for_driver(&self, event: &(Stream, u64)) {
        self.events.get(event).and_then(|event| self.audit.watch(event.synchronize()));
    }
}

impl Device for CudaDevice {
    type Event = (Stream, u64);

    fn capacity(&self) -> u64 {
        self.ledger.capacity()
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        let address = self.ledger.allocate(size)?;
        let Some(segment) = self.audit.watch(self.driver.allocate(size)) else {
            self.ledger.free(address, size);
            return None;
        };
        self.audit.allocated(size);
        self.segments.insert(address, segment);
        Some(address)
    }

    fn free(&mut self, address: u64, size: u64) {
        self.ledger.free(address, size);
        self.audit.freed(size);
        self.segments.remove(&address);
    }

    fn reserve_addresses(&mut self, size: u64) -> u64 {
        let address = self.ledger.reserve_addresses(size);
        match self.driver.reserve_addresses(size.next_multiple_of(self.driver.granularity())) {
            Ok(segment) => _ = self.segments.insert(address, segment),
            Err(_) => self.audit.unsupported("the driver cannot reserve addresses for the case's capacity"),
        }
        address
    }

    fn release_addresses(&mut self, address: u64, _size: u64) {
        self.segments.remove(&address);
    }

    fn map(&mut self, address: u64, size: u64, page: u64) -> bool {
        if !page.is_multiple_of(self.driver.granularity()) {
            self.audit.unsupported("the driver cannot map pages of this size");
            return false;
        }
        let Some(start) = self.on_card(address).filter(|_| self.ledger.map(address, size, page)) else { return false };
        let offsets = (0..size / page).map(|index| index * page);
        let pages = offsets.map(|offset| Ok((address + offset, self.driver.map(start + offset, page)?)));
        let Some(pages) = self.audit.watch::<Vec<_>>(pages.collect()) else {
            self.ledger.unmap(address, size, page);
            return false;
        };
        self.pages.extend(pages);
        true
    }

    fn unmap(&mut self, address: u64, size: u64, page: u64) {
        self.ledger.unmap(address, size, page);
        self.pages.extract_if(address..address + size, |_, _| true).for_each(drop);
    }

    fn record(&mut self, stream: Stream) -> Self::Event {
        let point = self.ledger.record(stream);
        if let Some(event) = self.stream(stream).and_then(|stream| self.audit.watch(stream.record_event(None))) {
            self.events.insert(point, event);
        }
        point
    }

    /// An event with no work before it passes in a moment. Waiting that out keeps the answer free of timing.
    fn has_passed(&self, event: &Self::Event) -> bool {
        let is_due = self.ledger.has_passed(event);
        if is_due {
            self.wait_for_driver(event);
        }
        is_due
    }

    fn wait_for(&mut self, event: &Self::Event) {
        self.ledger.wait_for(event);
        self.wait_for_driver(event);
    }
}

impl Gpu for CudaDevice {
    fn launch(&mut self, stream: Stream) {
        self.ledger.launch(stream);
    }

    fn synchronize_all(&mut self) {
        self.ledger.synchronize_all();
        self.audit.watch(self.driver.synchronize());
    }
}
