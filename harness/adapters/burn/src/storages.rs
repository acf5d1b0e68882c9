//! The memory under burn's tensors, and in its pools.

use std::{collections::HashMap, sync::Arc};

use burn_cubecl::cubecl::{MemoryScope, MemoryUsage, client::Client};
use burn_dispatch::DispatchDevice;
use burn_tensor::Device;

use crate::{
    heap,
    primitive::Primitive,
    refusals::{Stop, unsupported},
};

pub const TOO_LARGE: &str = "the device gives no buffer so large";

/// Every storage that a step has made, watched without being kept alive.
#[derive(Default)]
pub struct Storages {
    watched: HashMap<usize, Storage>,
    pub peak_host_bytes: u64,
}

pub struct Storage {
    pub nbytes: u64,
    /// What the pools gave for it, on the device.
    pub block_size: Option<u64>,
    /// Where its bytes start, on the host.
    start: usize,
    is_alive: Box<dyn Fn() -> bool>,
}

impl Storages {
    /// A view on the device narrows its handle, so only the first tensor on a storage tells how much was asked for.
    pub fn watch(&mut self, x: &Primitive) -> Result<(), Stop> {
        let storage = match x {
            Primitive::Host(x) => {
                let bytes = Arc::downgrade(&x.data_arc());
                Storage {
                    nbytes: x.bytes().len() as u64,
                    block_size: None,
                    start: x.bytes().as_ptr().addr(),
                    is_alive: Box::new(move || bytes.strong_count() > 0),
                }
            }
            Primitive::Device(x) => {
                let (nbytes, block) = (x.handle.size_in_used(), x.handle.memory.clone().binding());
                // burn hands the tensor out all the same, and fails where it is used.
                if nbytes > 0 && !block.descriptor().is_allocated() {
                    return unsupported(TOO_LARGE);
                }
                let block = block.downgrade();
                Storage {
                    nbytes,
                    block_size: Some(x.handle.size()),
                    start: 0,
                    is_alive: Box::new(move || block.upgrade().is_some()),
                }
            }
        };
        // An input that was given up may have handed its bytes on.
        self.forget_dropped();
        self.watched.entry(x.storage()).or_insert(storage);
        Ok(())
    }

    pub fn forget_dropped(&mut self) {
        self.watched.retain(|_, storage| (storage.is_alive)());
    }

    pub fn note_peak(&mut self) {
        self.forget_dropped();
        self.peak_host_bytes = self.peak_host_bytes.max(self.host_bytes());
    }

    pub fn under(&self, x: &Primitive) -> Option<&Storage> {
        self.watched.get(&x.storage())
    }

    /// Flex itself counts nothing.
    pub fn host_bytes(&self) -> u64 {
        let on_host = || self.watched.values().filter(|storage| storage.block_size.is_none());
        let unseen = heap::kept(|start| on_host().any(|storage| storage.start == start));
        on_host().map(|storage| storage.nbytes).sum::<u64>() + unseen as u64
    }

    /// What the device's alignment added to the storages before the pools were asked for them.
    pub fn rounding(&self) -> u64 {
        self.watched.values().filter_map(|storage| Some(storage.block_size? - storage.nbytes)).sum()
    }
}

/// Of the pools that hold tensors. `Device::memory_pool_usage` adds the runtime's own buffers, which outlive every tensor.
pub fn pools(gpu: &Device) -> Option<MemoryUsage> {
    let streams = client(gpu)?.memory_report(MemoryScope::Device).streams;
    Some(streams.iter().fold(MemoryUsage::default(), |usage, stream| usage.combine(stream.pools.usage())))
}

/// The host has no such limit.
pub fn largest_buffer(device: &Device) -> Option<u64> {
    Some(client(device)?.properties().memory.max_page_size)
}

fn client(device: &Device) -> Option<Client> {
    if let DispatchDevice::Cube(device) = device.as_dispatch() { Some(device.client()) } else { None }
}
