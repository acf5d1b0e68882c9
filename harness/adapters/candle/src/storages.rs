//! Numbers the storages that have names, and adds up the host's memory.

use std::collections::{HashMap, HashSet};

use candle_core::{CpuStorage, Storage, Tensor};

use crate::heap;

#[derive(Default)]
pub struct Storages {
    /// By the address of the storage itself. That of its data would be the same for all empty storages.
    numbers: HashMap<usize, u64>,
    made: u64,
    pub bytes: usize,
    pub peak: usize,
}

impl Storages {
    /// `live` are all the tensors that the adapter holds.
    pub fn count<'a>(&mut self, live: impl Iterator<Item = &'a Tensor>) {
        let live: HashMap<_, _> = live.map(|x| (address(x), data(x))).collect();
        self.numbers.retain(|address, _| live.contains_key(address));
        for &address in live.keys() {
            self.made += 1;
            self.numbers.entry(address).or_insert(self.made);
        }
        let starts: HashSet<_> = live.values().map(|&(start, _)| start).collect();
        let named: usize = live.values().map(|&(_, bytes)| bytes).sum();
        self.bytes = named + heap::kept(|start| starts.contains(&start));
        self.peak = self.peak.max(self.bytes);
    }

    pub fn number(&self, x: &Tensor) -> u64 {
        self.numbers[&address(x)]
    }

    /// `new` stands for `old` from here on.
    pub fn pass_on(&mut self, old: &Tensor, new: &Tensor) {
        self.numbers.insert(address(new), self.number(old));
    }
}

fn address(x: &Tensor) -> usize {
    std::ptr::from_ref::<Storage>(&x.storage_and_layout().0).addr()
}

/// Where its storage's data starts, and its bytes.
pub fn data(x: &Tensor) -> (usize, usize) {
    use CpuStorage::*;
    fn of<T>(data: &[T]) -> (usize, usize) {
        (data.as_ptr().addr(), size_of_val(data))
    }
    match &*x.storage_and_layout().0 {
        Storage::Cpu(U8(data)) => of(data),
        Storage::Cpu(U32(data)) => of(data),
        Storage::Cpu(I16(data)) => of(data),
        Storage::Cpu(I32(data)) => of(data),
        Storage::Cpu(I64(data)) => of(data),
        Storage::Cpu(F8E4M3(data)) => of(data),
        Storage::Cpu(BF16(data)) => of(data),
        Storage::Cpu(F16(data)) => of(data),
        Storage::Cpu(F32(data)) => of(data),
        Storage::Cpu(F64(data)) => of(data),
        _ => unreachable!("no step makes another"),
    }
}
