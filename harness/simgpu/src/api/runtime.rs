//! The runtime's devices and errors.

use std::ffi::c_char;

use super::{
    Out,
    status::{self, LAST_ERROR},
};
use crate::gpu::{
    Error, Result,
    card::{self, DRIVER_VERSION, Layout},
    devices, gpu,
};

calls! { status::runtime;
    fn cudaDriverGetVersion(version: Out<i32>) { version.set(DRIVER_VERSION) }
    fn cudaDeviceGetAttribute(value: Out<i32>, number: i32, device: i32) { attribute(value, number, device) }
    fn cudaGetDeviceProperties_v2(out: Out<u8>, device: i32) { properties(out, device, Layout::Cuda12) }
    fn cudaGetDeviceProperties(out: Out<u8>, device: i32) { properties(out, device, Layout::Cuda13) }
    fn cudaDeviceGetPCIBusId(id: Out<u8>, room: i32, device: i32) {
        id.set_text(&card::bus_id(devices::index(device)?), room)
    }
    fn cudaProfilerStart | cudaProfilerStop() { Ok(()) }
}

pub fn attribute(value: Out<i32>, number: i32, device: i32) -> Result {
    value.set(card::attribute(devices::index(device)?, number).ok_or(Error::NotModelled)?)
}

fn properties(out: Out<u8>, device: i32, layout: Layout) -> Result {
    out.set_all(&card::properties(devices::index(device)?, layout, gpu().memory.total()))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> i32 {
    LAST_ERROR.get()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(code: i32) -> *const c_char {
    status::words(code).map_or(c"unrecognized error code", |words| words.runtime_name).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(code: i32) -> *const c_char {
    status::words(code).map_or(c"unrecognized error code", |words| words.text).as_ptr()
}
