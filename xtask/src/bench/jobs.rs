//! What a whole distributed job costs under `memspec run`, beside one of its ranks on a bare stand-in for the CUDA runtime.

use std::{
    iter,
    path::Path,
    process::{self, Command},
    thread,
    time::Duration,
};

use anyhow::Result;
use serde_json::Value;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use xshell::Shell;

use super::scripts::timed;
use crate::trainings::Training;

const CARDS_EACH: u32 = 8;
const LOOK: Duration = Duration::from_millis(250);

/// `bare` is a command that runs the script and arguments which are added to it, as rank 0 of `{ranks}` on `{gpu}`.
pub fn run(shell: &Shell, trainings: &Path, bare: &[String], python: &Path) -> Result<()> {
    let memspec = crate::release_binary(shell)?;
    let mut page = format!(
        "# Distributed jobs\n\nMeasured by `cargo xtask bench --jobs` on {}.\n\
         The method is in [the manual](../docs/benchmarks.md#jobs).\n\n\
         | Script | Cards | Ranks run | Allocated, off by | Reserved, off by | One bare rank, s | `memspec run`, s | Ratio | Host, GB |\n\
         |---|---|---|--:|--:|--:|--:|--:|--:|\n",
        memspec::hardware()
    );
    for training in Training::read(trainings, true)? {
        let (name, Training { script, args, gpu, ranks, .. }) = (training.name(), &training);
        eprintln!("timing {name} on {ranks} cards");
        let folder = shell.create_temp_dir()?;
        let mut peer = Command::new(&bare[0]);
        peer.args(bare[1..].iter().map(|word| word.replace("{gpu}", gpu).replace("{ranks}", &ranks.to_string())));
        peer.envs(["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"].map(|name| (name, folder.path().join(name))));
        let theirs = timed(peer.arg(script).args(args))?.0;

        let (file, each) = (folder.path().join("report.json"), CARDS_EACH.min(*ranks));
        let mut run = Command::new(&memspec);
        run.env("XDG_CACHE_HOME", folder.path()).args(["run", "--gpu", gpu, "--format", "json", "--output"]).arg(&file);
        run.arg("--").arg(python).args(["-m", "torch.distributed.run"]);
        run.args([format!("--nnodes={}", ranks / each), format!("--nproc-per-node={each}")]).arg(script).args(args);
        let (ours, resident) = with_peak_resident(|| timed(&mut run));
        let (ours, report) = (ours?.0, serde_json::from_str::<Value>(&shell.read_file(file)?)?);

        let [allocated, reserved] = training.differences(&report)?.map(|share| share * 100.0);
        let ran = report["job"]["ranks"].to_string().replace(['[', ']'], "").replace(',', ", ");
        page += &format!(
            "| `{name}` | {ranks} × {gpu} | {ran} | {allocated:+.2}% | {reserved:+.2}% | {theirs:.1} | {ours:.1} | {:.2} | {:.1} |\n",
            ours / theirs,
            resident as f64 / 1e9
        );
    }
    println!("{page}");
    Ok(shell.write_file("reports/jobs.md", page)?)
}

/// Also gives the most that this process's descendants had resident together. What they share counts in each.
fn with_peak_resident<T: Send>(work: impl FnOnce() -> T + Send) -> (T, u64) {
    let (mut system, own, mut peak) = (System::new().expect("the system can be read"), Pid::from_u32(process::id()), 0);
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            let kind = ProcessRefreshKind::nothing().with_memory().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
            let descends =
                |parent| iter::successors(parent, |&pid| system.process(pid)?.parent()).any(|pid| pid == own);
            let descendants = system.processes().values().filter(|process| descends(process.parent()));
            peak = peak.max(descendants.map(sysinfo::Process::memory).sum());
            thread::sleep(LOOK);
        }
        (worker.join().expect("timing does not panic"), peak)
    })
}
