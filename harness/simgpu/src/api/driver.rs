//! The driver's devices and errors, and the look-up of its calls by name.

use std::{
    ffi::{CString, c_char, c_void},
    ptr::{self, NonNull},
};

use super::{Out, Text, linker, runtime, status};
use crate::gpu::{Error, Handle, Result, card, devices, gpu};

calls! { status::driver;
    fn cuDriverGetVersion(version: Out<i32>) { version.set(card::DRIVER_VERSION) }
    fn cuDeviceGetAttribute(value: Out<i32>, number: i32, device: i32) { runtime::attribute(value, number, device) }
    fn cuDeviceGetName(name: Out<u8>, room: i32, device: i32) {
        devices::index(device)?;
        name.set_text(&card::CARD.name, room)
    }
    fn cuDeviceGetUuid | cuDeviceGetUuid_v2(id: Out<[u8; 16]>, device: i32) { id.set(card::uuid(devices::index(device)?)) }
    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) {
        devices::index(device)?;
        bytes.set(gpu().memory.total())
    }

    fn cuGetErrorName(code: i32, name: Out<*const c_char>) {
        name.set(status::words(code).ok_or(Error::InvalidValue)?.driver_name.as_ptr())
    }
    fn cuGetErrorString(code: i32, text: Out<*const c_char>) {
        text.set(status::words(code).ok_or(Error::InvalidValue)?.text.as_ptr())
    }
    // This driver logs nothing, so a callback is never due.
    fn cuLogsRegisterCallback(_callback: usize, _data: usize, handle: Out<Handle>) { handle.offer(1) }
    fn cuLogsUnregisterCallback() { Ok(()) }

    fn cuGetProcAddress_v2(name: Text, call: Out<*mut c_void>, _version: i32, _flags: u64, found: Out<i32>) {
        look_up(name, call, found)
    }
}

calls! { status::runtime;
    fn cudaGetDriverEntryPoint(name: Text, call: Out<*mut c_void>, _flags: u64, found: Out<i32>) {
        look_up(name, call, found)
    }
    fn cudaGetDriverEntryPointByVersion(name: Text, call: Out<*mut c_void>, _version: u32, _flags: u64, found: Out<i32>) {
        look_up(name, call, found)
    }
}

/// The private interface of NVIDIA's libraries. A runtime call that this library lacks comes here, and fails.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(_table: usize, id: Option<&[u8; 16]>) -> i32 {
    // NVRTC asks for this one and compiles without it, so nothing is amiss.
    const OPTIONAL: [u8; 16] = 0xda91_51d3_3ae6_cc41_a5c0_4f26_d533_e328_u128.to_be_bytes();
    let refuse = || Err(Error::NotModelled);
    status::driver(if id == Some(&OPTIONAL) || status::IS_PASSED_ON.get() {
        refuse()
    } else {
        status::run(c_name!(cuGetExportTable), refuse)
    })
}

/// Finds one of this library's exports. Since CUDA 12 a plain name means its `_v2`, where there is one.
fn look_up(name: Text, call: Out<*mut c_void>, found: Out<i32>) -> Result {
    const SUCCESS: i32 = 0;
    const SYMBOL_NOT_FOUND: i32 = 1;
    let name = name.get()?.to_bytes();
    let find = |suffix| linker::first(&CString::new([name, suffix].concat()).ok()?);
    let address = find(b"_v2").or_else(|| find(b""));
    call.set(address.map_or(ptr::null_mut(), NonNull::as_ptr))?;
    found.offer(if address.is_some() { SUCCESS } else { SYMBOL_NOT_FOUND })
}
