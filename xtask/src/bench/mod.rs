//! `cargo xtask bench`: timings and memory, written to `reports/`.

mod cuda;
mod jobs;
mod noise;
mod scaling;
mod scripts;
mod snapshots;
mod synthetic;
mod timings;

use std::path::PathBuf;

use anyhow::Result;
use memspec::timing;
use sysinfo::System;
use xshell::Shell;

#[derive(clap::Args)]
pub struct Bench {
    /// Also make these timings the baseline in golden/
    #[arg(long)]
    bless: bool,
    /// The case folders that are run once and ten times over, to show how cost grows [default: a generated corpus]
    #[arg(long, value_name = "DIR", num_args = 1..)]
    corpus: Vec<PathBuf>,
    /// In place of the report, test the timing gate on ten unchanged runs and a slowed one; takes twelve times as long
    #[arg(long, conflicts_with_all = ["bless", "corpus"])]
    noise: bool,
    /// In place of the report, time `replay` on these snapshots and on generated ones, into reports/replay.md
    #[arg(long, value_name = "FILE", num_args = 1.., group = "compared", requires = "peer")]
    snapshots: Vec<PathBuf>,
    /// In place of the report, time `run` on the trainings that this file lists, into reports/run.md
    #[arg(long, value_name = "FILE", group = "compared", requires = "peer")]
    scripts: Option<PathBuf>,
    /// In place of the report, measure and time the distributed trainings that this file lists, into reports/jobs.md
    #[arg(long, value_name = "FILE", group = "compared", requires = "peer")]
    jobs: Option<PathBuf>,
    /// The command to compare with, which gets each snapshot, or each script and its arguments, after its own
    #[arg(long, value_name = "WORD", num_args = 1.., requires = "compared", conflicts_with_all = ["bless", "corpus", "noise"])]
    peer: Vec<String>,
    /// The Python that loads the snapshots or runs the scripts
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,
}

impl Bench {
    pub fn run(self, shell: &Shell) -> Result<()> {
        if self.noise {
            return noise::run(shell);
        }
        if !self.snapshots.is_empty() {
            return snapshots::Snapshots { files: &self.snapshots, peer: &self.peer, python: &self.python }.run(shell);
        }
        if let Some(trainings) = &self.scripts {
            return scripts::run(shell, trainings, &self.peer, &self.python);
        }
        if let Some(trainings) = &self.jobs {
            return jobs::run(shell, trainings, &self.peer, &self.python);
        }
        let measured = timings::measure(shell, 1)?;
        let growth = scaling::measure(shell, &self.corpus)?;
        cuda::run(shell)?;
        let report = format!(
            "# Benchmarks\n\nMeasured by `cargo xtask bench` on {}.\nThe method is in [the manual](../docs/benchmarks.md).\n\n\
             ## Timings\n\n{}\n## Growth\n\n{growth}",
            measured.timings.hardware,
            measured.table(),
        );
        let json = serde_json::to_string_pretty(&measured.timings)? + "\n";
        let baseline = PathBuf::from("golden").join(timing::FILE);
        shell.write_file("reports/benchmarks.md", &report)?;
        shell.write_file("reports/timing.json", &json)?;
        println!("{report}");
        if self.bless {
            shell.write_file(baseline, json)?;
        } else if shell.path_exists(&baseline) {
            let changes = timing::Timings::parse(&shell.read_binary_file(baseline)?)?.changes_to(&measured.timings);
            changes.iter().for_each(|change| println!("Against the baseline, {} is {change}.", change.name));
        }
        Ok(())
    }
}

fn hardware() -> Result<String> {
    let mut system = System::new()?;
    system.refresh_cpu_all();
    system.refresh_memory();
    let processor = system.cpus().first().map_or("an unknown processor", |cpu| cpu.brand().trim());
    let (threads, gib) = (system.cpus().len(), system.total_memory() as f64 / f64::from(1 << 30));
    Ok(format!("{processor}, {threads} threads, {gib:.0} GiB, {}", System::long_os_version().unwrap_or_default()))
}
