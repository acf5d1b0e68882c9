//! The speed of `replay` beside PyTorch's allocator and Python's `pickle.load`, and its growth up to a 1 GB snapshot.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use memspec::units::grouped;
use xshell::{Shell, cmd};

use super::{scaling::cost_of, synthetic};

/// Each side runs this many times, in turn with the other, and its fastest run counts.
const ROUNDS: usize = 7;

/// The subclass only refuses to import what a file names. The loading is still Python's C code.
const TIME_PICKLE_LOAD: &str = "
import pickle, sys, time
class DataOnly(pickle.Unpickler):
    def find_class(self, *name): raise pickle.UnpicklingError(name)
with open(sys.argv[1], 'rb') as file:
    start = time.perf_counter()
    snapshot = DataOnly(file).load()
    print(time.perf_counter() - start)
";

pub struct Snapshots<'a> {
    pub files: &'a [PathBuf],
    /// Times PyTorch's allocator on the snapshot that is added as its last argument.
    pub peer: &'a [String],
    pub python: &'a Path,
}

impl Snapshots<'_> {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let memspec = crate::release_binary(shell)?;
        let files = self.files.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let allocator = files.iter().map(|file| self.allocator_row(shell, file)).collect::<Result<String>>()?;

        let scratch = shell.create_temp_dir()?;
        let generated = [100_000_000, 1_000_000_000].map(|bytes| {
            let file = scratch.path().join(format!("generated-{}MB.pickle", bytes / 1_000_000));
            synthetic::write(&file, bytes).map(|events| (file, events))
        });
        let generated = generated.into_iter().collect::<Result<Vec<_>, _>>()?;
        let timed = files.iter().chain([&generated[0].0]);
        let command = timed.map(|file| self.command_row(shell, &memspec, file)).collect::<Result<String>>()?;
        let growth =
            generated.iter().map(|(file, events)| growth_row(&memspec, file, *events)).collect::<Result<String>>()?;

        let python = &self.python;
        let report = format!(
            "# The speed of replay\n\nMeasured by `cargo xtask bench --snapshots` on {}, with {}.\n\
             The method is in [the manual](../docs/benchmarks.md).\n\n## An allocator event\n\n\
             | Trace | Events | PyTorch, ns | memspec, ns | Ratio |\n|---|--:|--:|--:|--:|\n{allocator}\n\
             ## The whole command\n\n\
             | Snapshot | MB | `pickle.load`, ms | `memspec replay`, ms | Ratio |\n|---|--:|--:|--:|--:|\n{command}\n\
             ## Growth\n\n\
             | Snapshot | Events | Seconds | ns an event | Peak resident MB | Ratio to the file |\n\
             |---|--:|--:|--:|--:|--:|\n{growth}",
            super::hardware()?,
            cmd!(shell, "{python} --version").read()?,
        );
        shell.write_file("reports/replay.md", &report)?;
        println!("{report}");
        Ok(())
    }

    /// Empty for a trace that starts mid-run, which the peer cannot replay.
    fn allocator_row(&self, shell: &Shell, file: &Path) -> Result<String> {
        eprintln!("timing the allocators on {}", name(file));
        let ours =
            cmd!(shell, "cargo run --quiet --release --package memspec-formats --example time_allocator -- {file}");
        let mut theirs = Command::new(&self.peer[0]);
        theirs.args(&self.peer[1..]).arg(file).stderr(Stdio::inherit());
        let (mut our_ns, mut their_ns, mut events) = (f64::INFINITY, f64::INFINITY, 0);
        for _ in 0..3 {
            let ours = figures(&ours.read()?);
            if ours.is_empty() {
                return Ok(String::new());
            }
            let theirs = figures(&String::from_utf8(theirs.output().context("cannot run the peer")?.stdout)?);
            let same_work =
                ["events", "peak_allocated", "peak_reserved"].iter().all(|&key| ours.get(key) == theirs.get(key));
            ensure!(same_work, "the two allocators did not do the same work: {ours:?} and {theirs:?}");
            their_ns = their_ns.min(*theirs.get("ns_per_event").context("the peer gave no time")?);
            (our_ns, events) = (our_ns.min(ours["ns_per_event"]), ours["events"] as u64);
        }
        Ok(format!(
            "| {} | {} | {their_ns:.0} | {our_ns:.1} | {:.1} |\n",
            name(file),
            grouped(events),
            their_ns / our_ns
        ))
    }

    fn command_row(&self, shell: &Shell, memspec: &Path, file: &Path) -> Result<String> {
        eprintln!("timing the command on {}", name(file));
        let (python, mut ours, mut theirs) = (&self.python, f64::INFINITY, f64::INFINITY);
        for _ in 0..ROUNDS {
            theirs = theirs.min(cmd!(shell, "{python} -c {TIME_PICKLE_LOAD} {file}").read()?.parse()?);
            let start = Instant::now();
            let status = Command::new(memspec).arg("replay").arg(file).stdout(Stdio::null()).status()?;
            ours = ours.min(start.elapsed().as_secs_f64());
            ensure!(matches!(status.code(), Some(0 | 1)), "memspec cannot replay {}", file.display());
        }
        let megabytes = file.metadata()?.len() as f64 / 1e6;
        Ok(format!(
            "| {} | {megabytes:.2} | {:.1} | {:.1} | {:.1} |\n",
            name(file),
            theirs * 1e3,
            ours * 1e3,
            theirs / ours
        ))
    }
}

fn growth_row(memspec: &Path, file: &Path, events: u64) -> Result<String> {
    let cost = cost_of(Command::new(memspec).arg("replay").arg(file))?;
    Ok(format!(
        "| {} | {} | {:.2} | {:.0} | {} | {:.2} |\n",
        name(file),
        grouped(events),
        cost.seconds,
        cost.seconds * 1e9 / events as f64,
        cost.resident_bytes / 1_000_000,
        cost.resident_bytes as f64 / file.metadata()?.len() as f64,
    ))
}

/// Reads names and numbers that stand in turn.
fn figures(line: &str) -> BTreeMap<String, f64> {
    let words: Vec<_> = line.split_whitespace().collect();
    words.as_chunks().0.iter().filter_map(|[name, number]| Some(((*name).into(), number.parse().ok()?))).collect()
}

fn name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}
