//! Kernels, which finish as soon as they are launched and change nothing.

use std::{cell::RefCell, sync::atomic::Ordering};

use super::{Out, control, status};
use crate::gpu::{
    Error, Handle, Result,
    card::{self, CARD},
    gpu, require,
};

/// No code runs, so one handle serves for every module and function.
const CODE: Handle = 1 << 8;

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
    fn __cudaGetKernel(kernel: Out<usize>, function: usize) { kernel.set(function) }
    fn __cudaLaunchKernel | cudaLaunchKernel | cudaLaunchCooperativeKernel(
        _kernel: usize,
        _grid: Dim3,
        _block: Dim3,
        _arguments: usize,
        _shared_bytes: u64,
        stream: Handle,
    ) {
        gpu().streams.check(stream).and_then(|()| launch())
    }
    fn cudaLaunchKernelExC() { launch() }
    fn cudaFuncSetAttribute() { Ok(()) }

    // A kernel is taken to be light enough that only the card's limits on threads bind it.
    fn cudaFuncGetAttributes(attributes: Out<Attributes>) {
        attributes.set(Attributes {
            max_threads_per_block: card::THREADS_PER_BLOCK,
            registers: 32,
            ptx_version: CARD.capability,
            binary_version: CARD.capability,
            max_dynamic_shared_bytes: card::SHARED_MEMORY_PER_BLOCK,
            ..Attributes::default()
        })
    }
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<i32>,
        _kernel: usize,
        threads: i32,
    ) {
        require(threads > 0, Error::InvalidValue)?;
        blocks.set((CARD.threads / threads).min(CARD.blocks))
    }
}

// PyTorch compiles its rarer kernels, such as those for complex numbers, when it first needs them.
calls! { status::driver;
    fn cuModuleLoadData | cuModuleLoadDataEx(module: Out<Handle>) { module.set(CODE) }
    fn cuModuleGetFunction(function: Out<Handle>) { function.set(CODE) }
    fn cuModuleUnload() { Ok(()) }
    fn cuLaunchKernel() { launch() }
}

pub fn launch() -> Result {
    control::memspec_sim_kernels.fetch_add(1, Ordering::Relaxed);
    Ok(())
}
