//! The Python adapters, which are built into the binary.

use std::{ffi::OsString, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Adapter;
use crate::{judge::Known, run::process, simgpu::Runtime};

macro_rules! sources {
    ($($file:literal),*) => { [$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/adapters/", $file)))),*] };
}

const SOURCES: &[(&str, &str)] = &sources![
    "protocol.py",
    "mlx_adapter.py",
    "numpy_adapter.py",
    "torch_adapter.py",
    "torch_gpu.py",
    "torch_modules.py",
    "torch_parts.py",
    "torch_training.py"
];

/// The list that comes with a built-in target. It only names cases of memspec's own, so it excuses no user's.
pub fn known_differences(target: &str) -> Result<Known> {
    let mut lists = sources!["torch.known.yaml", "numpy.known.yaml"].into_iter();
    let list = lists.find(|(file, _)| file.strip_suffix(".known.yaml") == Some(target));
    Ok(list.map_or(Ok(Known::default()), |(file, text)| Known::parse(file.as_ref(), text))?)
}

/// A pool of threads does not survive a fork.
const THREAD_COUNTS: [&str; 3] = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

/// An interpreter, and the adapters unpacked for it.
pub struct Python {
    program: OsString,
    folder: TempDir,
}

impl Python {
    /// With no `program`, that of the active environment.
    pub fn new(program: Option<&Path>) -> Result<Self> {
        let folder = TempDir::with_prefix("memspec-").context("cannot make a folder for the Python adapters")?;
        for (file, text) in SOURCES {
            std::fs::write(folder.path().join(file), text).context("cannot unpack the Python adapters")?;
        }
        Ok(Self { program: process::python(program), folder })
    }

    pub fn mlx(self, timeout: Duration) -> Result<Adapter> {
        Adapter::open(move || self.command("mlx_adapter.py"), timeout)
    }

    pub fn numpy(self, timeout: Duration) -> Result<Adapter> {
        Adapter::open(move || self.command("numpy_adapter.py"), timeout)
    }

    pub fn torch(self, real_gpu: bool, timeout: Duration) -> Result<Adapter> {
        // Where there is no simulation, cases on the host still run.
        let runtime = (!real_gpu && Runtime::EXISTS).then(Runtime::unpack).transpose()?;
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
        // A case alone says how the allocator is set up, and an adapter imports the files beside it.
        process::ALLOCATOR_VARIABLES.iter().chain(&["PYTHONSAFEPATH"]).for_each(|name| _ = command.env_remove(name));
        command
    }
}
