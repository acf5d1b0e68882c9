//! The simulation's own calls, for the program that drives it.

use std::{
    ffi::{CStr, c_char},
    ptr,
};

use super::status;
use crate::gpu::{Gpu, Handle, gpu};

/// Starts afresh, with this many bytes to give out. Call it before any CUDA call.
#[unsafe(no_mangle)]
extern "C" fn memspec_sim_configure(capacity: u64) {
    *gpu() = Gpu::new(capacity);
    status::first_unmodelled().take();
}

/// Leaves work pending on a stream until something waits for it. Kernels, by contrast, finish at once.
#[unsafe(no_mangle)]
extern "C" fn memspec_sim_launch(stream: Handle) {
    if gpu().streams.launch(stream).is_err() {
        status::first_unmodelled().get_or_insert(c_name!(memspec_sim_launch));
    }
}

/// Null, or the name of the first call since the last asking that was not modelled or that read device memory.
#[unsafe(no_mangle)]
extern "C" fn memspec_sim_take_unmodelled() -> *const c_char {
    status::first_unmodelled().take().map_or(ptr::null(), CStr::as_ptr)
}
