//! A host with one GPU, and the storages that live on them.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

use serde::{Deserialize, Serialize};

use crate::{
    Error, PinnedStats, Release, Result,
    allocator::{Allocation, Allocator, Device, Placement, Settings, SimulatedDevice, Stream},
    error::overflow,
    pinned::PinnedAllocator,
};

/// PyTorch's `device` argument, with its `pin_memory`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "Device", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Location {
    #[default]
    Cpu,
    #[serde(alias = "cuda:0")]
    Cuda,
    /// Tensors there have sizes, and no memory.
    Meta,
    /// `pin_memory=True`. Only a new tensor's storage is pinned: the tensor is on the [`Self::Cpu`], and so are its copies.
    #[serde(skip_deserializing)]
    Pinned,
    /// `pin_memory=True` beside `device="cuda"`, which only `torch.tensor` accepts.
    #[serde(skip_deserializing)]
    PinnedCuda,
}

impl Location {
    /// The `device` argument by itself.
    pub fn device(self) -> Self {
        match self {
            Self::Pinned => Self::Cpu,
            Self::PinnedCuda => Self::Cuda,
            other => other,
        }
    }

    pub fn pins(self) -> bool {
        self != self.device()
    }

    /// The name of [`Self::device`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu | Self::Pinned => "cpu",
            Self::Cuda | Self::PinnedCuda => "cuda",
            Self::Meta => "meta",
        }
    }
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
    pinned: RefCell<PinnedAllocator>,
    release: Release,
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
            pinned: PinnedAllocator::new(settings.pinned).into(),
            release: settings.release,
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

    /// The release of PyTorch that it follows, which is that of its settings.
    pub fn release(&self) -> Release {
        self.0.release
    }

    pub fn pinned(&self) -> PinnedStats {
        self.0.pinned.borrow().stats
    }

    /// `torch.accelerator.empty_host_cache`.
    pub fn empty_host_cache(&self) {
        self.0.pinned.borrow_mut().empty_cache();
    }

    /// Bytes in live host storages, pinned or not.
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
        let on_host = if location.device() == Location::Cpu { size } else { 0 };
        let host_allocated = self.host_allocated().checked_add(on_host).ok_or_else(overflow)?;
        let backing = match location {
            Location::Cuda => Backing::Device(self.allocator().allocate(size, stream)?),
            Location::Pinned if size > 0 => Backing::Pinned(self.0.pinned.borrow_mut().allocate(size)?),
            Location::Cpu | Location::Pinned => Backing::Host,
            Location::Meta => Backing::Nothing,
            Location::PinnedCuda => return Err(Error::Invalid("only host memory can be pinned".into())),
        };
        self.0.host_allocated.set(host_allocated);
        let id = self.0.storages_made.replace(self.0.storages_made.get() + 1);
        Ok(Storage { machine: self.clone(), id, nbytes, backing })
    }
}

/// A stretch of host or device memory, given back when dropped.
pub struct Storage {
    machine: Machine,
    id: u64,
    nbytes: i64,
    backing: Backing,
}

enum Backing {
    Host,
    /// With the size of its block.
    Pinned(u64),
    Device(Allocation),
    Nothing,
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
        match self.backing {
            Backing::Host | Backing::Pinned(_) => Location::Cpu,
            Backing::Device(_) => Location::Cuda,
            Backing::Nothing => Location::Meta,
        }
    }

    /// One of no bytes never is.
    pub fn is_pinned(&self) -> bool {
        matches!(self.backing, Backing::Pinned(_))
    }

    /// The allocator's block, which host storages and empty ones do not have.
    pub fn placement(&self) -> Option<Placement> {
        self.machine.allocator().placement(self.allocation()?)
    }

    /// `Tensor.record_stream`.
    pub fn record_stream(&self, stream: Stream) -> Result<()> {
        let on_host = || Error::Invalid("record_stream needs a device tensor".into());
        self.machine.allocator().record_stream(self.allocation().ok_or_else(on_host)?, stream);
        Ok(())
    }

    fn allocation(&self) -> Option<&Allocation> {
        if let Backing::Device(allocation) = &self.backing { Some(allocation) } else { None }
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machine
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.location() == Location::Cpu {
            self.machine.0.host_allocated.update(|bytes| bytes - self.nbytes as u64);
        }
        match std::mem::replace(&mut self.backing, Backing::Nothing) {
            Backing::Device(allocation) => self.machine.allocator().free(allocation),
            Backing::Pinned(size) => self.machine.0.pinned.borrow_mut().free(size),
            Backing::Host | Backing::Nothing => {}
        }
    }
}
