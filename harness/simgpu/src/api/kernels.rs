//! Kernels, which finish as soon as they are launched and change nothing.

use std::{cell::RefCell, slice, sync::atomic::Ordering};

use super::{Out, control, modules::Kernel, status};
use crate::gpu::{
    Error, Handle, Result,
    card::{self, CARD},
    gpu, require,
};

/// An array with the address of each of a kernel's arguments.
#[repr(transparent)]
struct Arguments(*const *const u8);

#[repr(C)]
#[derive(Clone, Copy)]
struct Dim3([u32; 3]);

/// What stands between `<<<` and `>>>`.
struct Configuration {
    grid: Dim3,
    block: Dim3,
    shared_bytes: u64,
    stream: Handle,
}

/// `cudaFuncAttributes`
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Attributes {
    static_bytes: [u64; 3],
    max_threads_per_block: i32,
    registers: i32,
    ptx_version: i32,
    binary_version: i32,
    cache_mode: i32,
    max_dynamic_shared_bytes: i32,
    rest: [i32; 24],
}

thread_local! {
    /// A stack, since a kernel's arguments may launch kernels.
    static CONFIGURATIONS: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) };
}

calls! { status::runtime;
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push(Configuration { grid, block, shared_bytes, stream }));
        Ok(())
    }
    fn __cudaPopCallConfiguration(grid: Out<Dim3>, block: Out<Dim3>, shared_bytes: Out<u64>, stream: Out<Handle>) {
        let top = CONFIGURATIONS.with_borrow_mut(Vec::pop).ok_or(Error::InvalidValue)?;
        grid.set(top.grid).and(block.set(top.block)).and(shared_bytes.set(top.shared_bytes)).and(stream.set(top.stream))
    }
    fn __cudaLaunchKernel | cudaLaunchKernel | cudaLaunchCooperativeKernel(
        kernel: Handle, _grid: Dim3, _block: Dim3, arguments: Arguments, _shared_bytes: u64, stream: Handle,
    ) {
        gpu().streams.check(stream)?;
        launch_with(kernel, arguments)
    }
    fn cudaLaunchKernelExC(_configuration: usize, kernel: Handle, arguments: Arguments) { launch_with(kernel, arguments) }
    fn cudaFuncSetAttribute | cudaFuncSetCacheConfig() { Ok(()) }

    fn cudaFuncGetAttributes(attributes: Out<Attributes>, kernel: Handle) {
        let architecture = Kernel::architecture(kernel)?;
        attributes.set(Attributes {
            max_threads_per_block: card::THREADS_PER_BLOCK,
            registers: Kernel::registers(kernel),
            ptx_version: architecture,
            binary_version: architecture,
            max_dynamic_shared_bytes: card::SHARED_MEMORY_PER_BLOCK,
            ..Attributes::default()
        })
    }
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<i32>, _kernel: Handle, threads: i32,
    ) {
        occupancy(blocks, threads)
    }
}

calls! { status::driver;
    fn cuLaunchKernel | cuLaunchCooperativeKernel(
        kernel: Handle, _grid_x: u32, _grid_y: u32, _grid_z: u32, _block_x: u32, _block_y: u32, _block_z: u32,
        _shared_bytes: u32, _stream: Handle, arguments: Arguments,
    ) {
        launch_with(kernel, arguments)
    }
    fn cuLaunchKernelEx(_configuration: usize, kernel: Handle, arguments: Arguments) { launch_with(kernel, arguments) }
    fn cuFuncSetAttribute | cuFuncSetCacheConfig | cuKernelSetAttribute() { Ok(()) }

    fn cuFuncGetAttribute | cuKernelGetAttribute(value: Out<i32>, number: i32, kernel: Handle) {
        value.set(match number {
            0 => card::THREADS_PER_BLOCK,
            1..=3 => 0, // Static shared, constant and local bytes
            4 => Kernel::registers(kernel),
            5 | 6 => Kernel::architecture(kernel)?,
            8 => card::SHARED_MEMORY_PER_BLOCK,
            _ => return Err(Error::NotModelled),
        })
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<i32>, _kernel: Handle, threads: i32) {
        occupancy(blocks, threads)
    }

    // A `CUtensorMap` is opaque. It holds the address, so that a kernel which is given one is seen to reach the tensor.
    fn cuTensorMapEncodeTiled | cuTensorMapEncodeIm2col(map: Out<[u64; 16]>, _type: i32, _rank: u32, address: u64) {
        map.set(std::array::from_fn(|word| if word == 0 { address } else { 0 }))
    }
}

/// A kernel is taken to be light enough that only the card's limits on threads bind it.
fn occupancy(blocks: Out<i32>, threads: i32) -> Result {
    require(threads > 0, Error::InvalidValue)?;
    blocks.set((CARD.threads / threads).min(CARD.blocks))
}

/// For work that could write anywhere.
pub fn launch() -> Result {
    launch_reaching(None)
}

fn launch_with(kernel: Handle, Arguments(arguments): Arguments) -> Result {
    let kernel = Kernel::find(kernel).filter(|_| !arguments.is_null());
    launch_reaching(kernel.as_deref().and_then(Kernel::parameters).map(|sizes| {
        let holders = sizes.iter().enumerate().filter(|&(_, &size)| size > 0);
        // SAFETY: the caller has an argument of the right size for each parameter.
        let bytes = holders.map(|(place, &size)| unsafe { slice::from_raw_parts(*arguments.add(place), size) });
        bytes.flat_map(|bytes| bytes.as_chunks().0).map(|&word| u64::from_ne_bytes(word)).collect()
    }))
}

pub fn launch_reaching(addresses: Option<Vec<u64>>) -> Result {
    if control::IS_IN_OPERATION.get() {
        control::HAS_LAUNCHED.set(true);
    } else {
        let mut gpu = gpu();
        gpu.writes.note(addresses);
        control::memspec_sim_foreign_kernels.fetch_add(1, Ordering::Relaxed);
    }
    control::memspec_sim_kernels.fetch_add(1, Ordering::Relaxed);
    Ok(())
}
