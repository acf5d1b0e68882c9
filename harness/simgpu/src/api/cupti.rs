//! NVIDIA's tracing library, which would crash on this driver. It fails as on a machine with no GPU, and PyTorch's
//! profiler goes on with the host's events alone.

use std::ffi::c_char;

use super::{Out, status};
use crate::gpu::Error;

calls! { status::cupti;
    fn cuptiGetResultString(_code: i32, text: Out<*const c_char>) {
        text.set(c"the simulated GPU cannot be traced".as_ptr())
    }

    fn cuptiGetVersion|cuptiSubscribe|cuptiUnsubscribe|cuptiEnableCallback|cuptiEnableDomain|cuptiFinalize
        |cuptiActivityEnable|cuptiActivityDisable|cuptiActivityFlushAll|cuptiActivitySetAttribute
        |cuptiActivityEnableCudaEventDeviceTimestamps|cuptiActivityEnableDriverApi|cuptiActivityEnableRuntimeApi
        |cuptiActivityPushExternalCorrelationId|cuptiActivityPopExternalCorrelationId
        |cuptiActivityRegisterCallbacks|cuptiActivityRegisterTimestampCallback() {
        Err(Error::InvalidValue)
    }
}
