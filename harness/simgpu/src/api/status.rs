//! Each library's status codes.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::{CStr, CString},
    io::{self, Write},
    sync::Mutex,
};

pub use super::nccl::code as nccl;
use super::{control, locked};
use crate::gpu::{Error, Result};

thread_local! {
    /// For `cudaGetLastError`.
    pub static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    /// Names the call that this thread was last refused.
    static REFUSAL: Cell<&'static CStr> = const { Cell::new(c"the simulated GPU does not model this") };
    /// Whether this thread is in a call that was passed on to one of NVIDIA's libraries.
    pub static IS_PASSED_ON: Cell<bool> = const { Cell::new(false) };
}

/// Calls one of NVIDIA's libraries. It may try to start the runtime that is built into it, and does without.
pub fn passing_on<T>(call: impl FnOnce() -> T) -> T {
    let was = IS_PASSED_ON.replace(true);
    let result = call();
    IS_PASSED_ON.set(was);
    result
}

/// Carries out a call, and puts it on record if it is not modelled.
pub fn run(name: &'static CStr, body: impl FnOnce() -> Result) -> Result {
    static MESSAGES: Mutex<BTreeMap<&CStr, &CStr>> = Mutex::new(BTreeMap::new());
    let result = body();
    if result == Err(Error::NotModelled) {
        let mut messages = locked(&MESSAGES);
        REFUSAL.set(messages.entry(name).or_insert_with(|| {
            let message = format!("the simulated GPU does not model {}", name.to_string_lossy());
            // Some callers show only a status code.
            let _ = writeln!(io::stderr(), "memspec: {message}");
            Box::leak(CString::new(message).unwrap_or_default().into_boxed_c_str())
        }));
        drop(messages);
        control::record(control::Event::Refusal, name);
    }
    result
}

pub const fn c_string(text: &'static str) -> &'static CStr {
    let Ok(text) = CStr::from_bytes_with_nul(text.as_bytes()) else { panic!("the text must end in a NUL") };
    text
}

pub fn driver(result: Result) -> i32 {
    result.map_or_else(|error| error as i32, |()| 0)
}

pub fn runtime(result: Result) -> i32 {
    if result.is_err_and(|error| error != Error::NotReady) {
        LAST_ERROR.set(driver(result));
    }
    driver(result)
}

macro_rules! libraries {
    ($($library:ident: $invalid:literal, $not_supported:literal;)*) => {$(
        pub fn $library(result: Result) -> i32 {
            result.map_or_else(|error| if error == Error::NotModelled { $not_supported } else { $invalid }, |()| 0)
        }
    )*};
}

// Each library's codes for an invalid value and for what is not supported.
libraries! {
    cublas: 7, 15;
    cudnn: 2000, 3000;
    cufft: 4, 16;
    cupti: 15, 27;
    cusolver: 3, 9;
    cusparse: 3, 10;
    cusparse_lt: 3, 10;
    nvml: 2, 3;
}

/// What a code of the runtime or the driver is called and means.
pub struct Words {
    pub runtime_name: &'static CStr,
    pub driver_name: &'static CStr,
    pub text: &'static CStr,
}

pub fn words(code: i32) -> Option<Words> {
    let (runtime_name, driver_name, text) = match code {
        0 => (c"cudaSuccess", c"CUDA_SUCCESS", c"no error"),
        1 => (c"cudaErrorInvalidValue", c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
        2 => (c"cudaErrorMemoryAllocation", c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
        100 => (c"cudaErrorNoDevice", c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected"),
        101 => (c"cudaErrorInvalidDevice", c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal"),
        201 => (c"cudaErrorDeviceUninitialized", c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context"),
        209 => (c"cudaErrorNoKernelImageForDevice", c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no kernel image is available"),
        400 => (c"cudaErrorInvalidResourceHandle", c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle"),
        401 => (c"cudaErrorIllegalState", c"CUDA_ERROR_ILLEGAL_STATE", c"illegal state"),
        600 => (c"cudaErrorNotReady", c"CUDA_ERROR_NOT_READY", c"device not ready"),
        801 => (c"cudaErrorNotSupported", c"CUDA_ERROR_NOT_SUPPORTED", REFUSAL.get()),
        900 => (
            c"cudaErrorStreamCaptureUnsupported",
            c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
            c"operation not permitted when stream is capturing",
        ),
        _ => return None,
    };
    Some(Words { runtime_name, driver_name, text })
}
