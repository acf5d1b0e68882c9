//! A host with one GPU, and the storages that live on them.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    allocator::{Allocation, Allocator, Device, Placement, Settings, SimulatedDevice, Stream},
    error::overflow,
};

/// PyTorch's `device` argument.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "Device", rename_all = "lowercase")]
pub enum Location {
    #[default]
    Cpu,
    #[serde(alias = "cuda:0")]
    Cuda,
}

/// A device that a [`Machine`] can queue work on. An event is a stream and how much had been launched on it.
pub trait Gpu: Device<Event = (Stream, u64)> {
    /// Queues work, which stays pending until something waits for it.
    fn launch(&mut self, stream: Stream);
    fn synchronize_all(&mut self);
}

impl Gpu for SimulatedDevice {
    fn launch(&mut self, stream: Stream) {
        SimulatedDevice::launch(self, stream);
    }

    fn synchronize_all(&mut self) {
        SimulatedDevice::synchronize_all(self);
    }
}

/// Boxing the device keeps its type out of every tensor's.
impl Device for Box<dyn Gpu> {
    type Event = (Stream, u64);

    fn capacity(&self) -> u64 {
        (**self).capacity()
    }
    fn allocate(&mut self, size: u64) -> Option<u64> {
        (**self).allocate(size)
    }
    fn free(&mut self, address: u64, size: u64) {
        (**self).free(address, size);
    }
    fn reserve_addresses(&mut self, size: u64) -> u64 {
        (**self).reserve_addresses(size)
    }
    fn release_addresses(&mut self, address: u64, size: u64) {
        (**self).release_addresses(address, size);
    }
    fn map(&mut self, address: u64, size: u64, page: u64) -> bool {
        (**self).map(address, size, page)
    }
    fn unmap(&mut self, address: u64, size: u64, page: u64) {
        (**self).unmap(address, size, page);
    }
    fn record(&mut self, stream: Stream) -> Self::Event {
        (**self).record(stream)
    }
    fn has_passed(&self, event: &Self::Event) -> bool {
        (**self).has_passed(event)
    }
    fn wait_for(&mut self, event: &Self::Event) {
        (**self).wait_for(event);
    }
    fn synchronize(&mut self, stream: Stream) {
        (**self).synchronize(stream);
    }
}

/// A handle to the memory that tensors are made in. The host has no limit; the device has its allocator's.
#[derive(Clone)]
pub struct Machine(Rc<Memory>);

struct Memory {
    allocator: RefCell<Allocator<Box<dyn Gpu>>>,
    host_allocated: Cell<u64>,
    storages_made: Cell<u64>,
    approximation: Cell<Option<&'static str>>,
}

impl Default for Machine {
    fn default() -> Self {
        Self::new(SimulatedDevice::default(), Settings::default())
    }
}

impl Machine {
    pub fn new(gpu: impl Gpu + 'static, settings: Settings) -> Self {
        Self(Rc::new(Memory {
            allocator: Allocator::<Box<dyn Gpu>>::new(Box::new(gpu), settings).into(),
            host_allocated: Cell::new(0),
            storages_made: Cell::new(0),
            approximation: Cell::new(None),
        }))
    }

    /// The device's allocator. Let go of it before making or dropping a tensor.
    pub fn allocator(&self) -> RefMut<'_, Allocator<Box<dyn Gpu>>> {
        self.0.allocator.borrow_mut()
    }

    /// Bytes in live host storages.
    pub fn host_allocated(&self) -> u64 {
        self.0.host_allocated.get()
    }

    /// Why the device's figures are no longer exact, if an operation has made them so.
    pub fn approximation(&self) -> Option<&'static str> {
        self.0.approximation.get()
    }

    pub(crate) fn approximate(&self, cause: &'static str) {
        self.0.approximation.set(Some(cause));
    }

    pub(crate) fn storage(&self, nbytes: i64, location: Location) -> Result<Storage> {
        self.storage_on(nbytes, location, Stream::DEFAULT)
    }

    pub(crate) fn storage_on(&self, nbytes: i64, location: Location, stream: Stream) -> Result<Storage> {
        let size = u64::try_from(nbytes).map_err(|_| overflow())?;
        let allocation = match location {
            Location::Cuda => Some(self.allocator().allocate(size, stream)?),
            Location::Cpu => {
                self.0.host_allocated.set(self.host_allocated().checked_add(size).ok_or_else(overflow)?);
                None
            }
        };
        let id = self.0.storages_made.replace(self.0.storages_made.get() + 1);
        Ok(Storage { machine: self.clone(), id, nbytes, allocation })
    }
}

/// A stretch of host or device memory, given back when dropped.
pub struct Storage {
    machine: Machine,
    id: u64,
    nbytes: i64,
    /// `None` on the host.
    allocation: Option<Allocation>,
}

impl Storage {
    /// Unique among all the storages that its machine has made.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn nbytes(&self) -> i64 {
        self.nbytes
    }

    pub fn location(&self) -> Location {
        if self.allocation.is_some() { Location::Cuda } else { Location::Cpu }
    }

    /// The allocator's block, which host storages and empty ones do not have.
    pub fn placement(&self) -> Option<Placement> {
        self.machine.allocator().placement(self.allocation.as_ref()?)
    }

    /// `Tensor.record_stream`.
    pub fn record_stream(&self, stream: Stream) -> Result<()> {
        let on_host = || crate::Error::Invalid("record_stream needs a device tensor".into());
        self.machine.allocator().record_stream(self.allocation.as_ref().ok_or_else(on_host)?, stream);
        Ok(())
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machine
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.allocation.take() {
            Some(allocation) => self.machine.allocator().free(allocation),
            None => self.machine.0.host_allocated.update(|bytes| bytes - self.nbytes as u64),
        }
    }
}
