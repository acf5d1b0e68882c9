//! Finds the host memory that a Rust library keeps for its backward pass, which neither candle nor burn will tell.
//!
//! It is the large blocks that a step took from the heap and that are still there. Smaller ones are mostly the graph's own
//! nodes, which PyTorch's figures leave out too.

#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::BTreeMap,
    sync::Mutex,
};

/// The nodes of `BLOCKS` are smaller, so noting a block never needs another note.
const LARGE: usize = 4096;

/// Sizes by address.
static BLOCKS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

thread_local!(static IS_WATCHED: Cell<bool> = const { Cell::new(false) });

/// Notes the blocks that `work` takes on this thread.
pub fn watch<T>(work: impl FnOnce() -> T) -> T {
    /// A library may refuse by panicking.
    struct Watching;
    impl Drop for Watching {
        fn drop(&mut self) {
            IS_WATCHED.set(false);
        }
    }
    IS_WATCHED.set(true);
    let _watching = Watching;
    work()
}

/// The bytes of the noted blocks, but for those that start at an address which `is_counted` elsewhere.
pub fn kept(is_counted: impl Fn(usize) -> bool) -> usize {
    BLOCKS.lock().unwrap().iter().filter(|&(&address, _)| !is_counted(address)).map(|(_, size)| size).sum()
}

/// What one case has leaked is not the next one's.
pub fn forget() {
    BLOCKS.lock().unwrap().clear();
}

struct Noting;

#[global_allocator]
static HEAP: Noting = Noting;

fn taken(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() && IS_WATCHED.get() {
        BLOCKS.lock().unwrap().insert(block.addr(), size);
    }
    block
}

fn freed(block: *mut u8, size: usize) {
    if size >= LARGE {
        BLOCKS.lock().unwrap().remove(&block.addr());
    }
}

// SAFETY: each call is the system allocator's own, with the same arguments.
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        taken(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        taken(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        freed(block, layout.size());
        taken(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        freed(block, layout.size());
        unsafe { System.dealloc(block, layout) }
    }
}
