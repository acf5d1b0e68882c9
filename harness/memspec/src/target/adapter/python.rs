//! The Python adapters, which are built into the binary.

use std::{env, ffi::OsString, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Adapter;
use crate::simgpu::Runtime;

macro_rules! sources {
    ($($file:literal),*) => { [$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/adapters/", $file)))),*] };
}

const SOURCES: &[(&str, &str)] =
    &sources!["protocol.py", "numpy_adapter.py", "torch_adapter.py", "torch_gpu.py", "torch_modules.py"];

/// A case alone says how the allocator is set up, and an adapter imports the files beside it.
const UNSET: [&str; 5] = [
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_HIP_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "PYTHONSAFEPATH",
];
/// A pool of threads does not survive a fork.
const THREAD_COUNTS: [&str; 3] = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

/// An interpreter, and the adapters unpacked for it.
pub struct Python {
    program: OsString,
    folder: TempDir,
}

impl Python {
    /// With no `program`, that of the active environment.
    pub fn new(program: Option<PathBuf>) -> Result<Self> {
        let in_environment = |folder: PathBuf| {
            ["bin/python", "Scripts/python.exe"].map(|path| folder.join(path)).into_iter().find(|path| path.is_file())
        };
        let program = match program {
            Some(path) => in_environment(path.clone()).or(Some(path)),
            None => env::var_os("VIRTUAL_ENV").map(PathBuf::from).and_then(in_environment),
        };
        let folder = TempDir::with_prefix("memspec-").context("cannot make a folder for the Python adapters")?;
        for (file, text) in SOURCES {
            std::fs::write(folder.path().join(file), text).context("cannot unpack the Python adapters")?;
        }
        Ok(Self { program: program.map_or("python3".into(), Into::into), folder })
    }

    pub fn numpy(self, timeout: Duration) -> Result<Adapter> {
        Adapter::open(move || self.command("numpy_adapter.py"), timeout)
    }

    pub fn torch(self, real_gpu: bool, timeout: Duration) -> Result<Adapter> {
        // Where there is no simulation, cases on the host still run.
        let runtime = (!real_gpu && cfg!(simgpu)).then(Runtime::unpack).transpose()?;
        let command = move || {
            let mut command = self.command("torch_adapter.py");
            command.args(real_gpu.then_some("--real-gpu"));
            runtime.iter().for_each(|runtime| runtime.apply(&mut command));
            command
        };
        Adapter::open(command, timeout)
    }

    fn command(&self, adapter: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(self.folder.path().join(adapter)).envs(THREAD_COUNTS.map(|name| (name, "1")));
        // Otherwise glibc keeps large freed tensors resident, and one case's `rss_growth` would depend on those before it.
        command.env("MALLOC_MMAP_THRESHOLD_", (1 << 20).to_string());
        UNSET.iter().for_each(|name| _ = command.env_remove(name));
        command
    }
}
