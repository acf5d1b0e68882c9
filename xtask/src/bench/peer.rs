//! PyTorch's own allocator as a program to time, built against the installed wheel and run on the simulated GPU.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use memspec::simgpu::Runtime;
use xshell::{Shell, TempDir, cmd};

const LOCATE: &str = "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])";

pub struct Peer {
    folder: TempDir,
    runtime: Runtime,
}

impl Peer {
    pub fn build(shell: &Shell, python: &Path) -> Result<Self> {
        let torch = PathBuf::from(cmd!(shell, "{python} -c {LOCATE}").read().context("the benchmark needs PyTorch")?);
        // Of the packages that come with PyTorch, only Triton has all the headers that CUDA's runtime includes.
        let (cuda, folder) = (torch.with_file_name("triton/backends/nvidia/include"), shell.create_temp_dir()?);
        let nvidia = torch.with_file_name("nvidia/cu13/include");
        let program = folder.path().join("peer");
        cmd!(
            shell,
            "c++ -std=c++20 -O2 xtask/src/bench/peer.cpp -o {program} -I{torch}/include -I{nvidia} -I{cuda}
             -L{torch}/lib -lc10 -lc10_cuda -Wl,-rpath,{torch}/lib -Wl,--allow-shlib-undefined"
        )
        .quiet()
        .run()?;
        Ok(Self { folder, runtime: Runtime::unpack()? })
    }

    /// Its line of figures for a file of events, as `time_allocator` writes one.
    pub fn time(&self, events: &Path) -> Result<String> {
        let mut command = Command::new(self.folder.path().join("peer"));
        self.runtime.apply(&mut command);
        let output = command.stdin(File::open(events)?).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "PyTorch's allocator failed");
        Ok(String::from_utf8(output.stdout)?)
    }
}
