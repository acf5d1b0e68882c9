//! Holds memspec and the libraries to what was recorded from PyTorch.

mod replay;
mod scripts;
mod trainings;

use std::path::Path;

use anyhow::{Result, ensure};
use memspec::Level;
use serde::Deserialize;
use xshell::{Shell, TempDir, cmd};

use crate::matrix::{self, Libraries};

/// Training scripts, their snapshots, and their peaks under other settings.
const WORKLOADS: &str = "reports/workloads";

pub fn run(shell: &Shell, data: Option<&Path>, libraries: &Libraries, torch_levels: &[Level]) -> Result<()> {
    replay::run(shell, data.map(std::path::absolute).transpose()?.as_deref())?;
    matrix::run(shell, libraries, torch_levels)?;
    let Some(python) = libraries.with(shell, "transformers")? else { return Ok(()) };
    // Each keeps only one core busy.
    let apart = shell.clone();
    std::thread::scope(|scope| {
        let python = &python;
        let trained = scope.spawn(move || trainings::run(&apart, python));
        scripts::run(shell, python).and(trained.join().expect("it does not panic"))
    })
}

/// A folder with the workloads' snapshots.
pub fn unpack_snapshots(shell: &Shell) -> Result<TempDir> {
    let snapshots = shell.create_temp_dir()?;
    for file in shell.read_dir(WORKLOADS)?.iter().filter(|file| file.extension().is_some_and(|end| end == "gz")) {
        let unpacked = cmd!(shell, "gzip --decompress --stdout {file}").output()?.stdout;
        shell.write_file(snapshots.path().join(file.file_stem().unwrap_or_default()), unpacked)?;
    }
    Ok(snapshots)
}

/// What PyTorch reached when it ran a script.
#[derive(Deserialize)]
struct Row {
    script: String,
    alloc_conf: String,
    capacity: u64,
    peak_allocated: u64,
    peak_reserved: u64,
    retries: u64,
    fits: bool,
}

impl Row {
    fn read(shell: &Shell) -> Result<Vec<Self>> {
        let lines = shell.read_file(Path::new(WORKLOADS).join("expected.jsonl"))?;
        ensure!(!lines.trim().is_empty(), "expected.jsonl has no rows");
        Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}
