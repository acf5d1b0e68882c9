//! What adapters and scripts share: a Python, an environment, and an end.

use std::{
    env,
    ffi::OsString,
    mem,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use memspec_confine::Warden;

/// Whatever in the environment changes PyTorch's allocator.
pub const ALLOCATOR_VARIABLES: [&str; 4] =
    ["PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING"];

/// The `chosen` interpreter or that of the `chosen` environment, or else that of the active one.
pub fn python(chosen: Option<&Path>) -> OsString {
    let in_environment = |folder: &Path| {
        ["bin/python", "Scripts/python.exe"].map(|path| folder.join(path)).into_iter().find(|path| path.is_file())
    };
    let program = match chosen {
        Some(path) => in_environment(path).or(Some(path.into())),
        None => env::var_os("VIRTUAL_ENV").map(PathBuf::from).and_then(|folder| in_environment(&folder)),
    };
    program.map_or("python3".into(), Into::into)
}

static WRITING: Mutex<()> = Mutex::new(());

/// Hold this while changing the user's files, and [`halt`] waits.
pub fn uninterrupted() -> MutexGuard<'static, ()> {
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is about to end: ends all its commands. A thread that would start another, or write, waits for ever.
pub fn halt() {
    mem::forget(uninterrupted());
    Warden::end_all();
}
