//! What `memspec run` costs beside the same script on a bare stand-in for the CUDA runtime.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use crate::trainings::Training;

/// Each side runs this many times, in turn with the other, and its fastest run counts.
const ROUNDS: usize = 2;
/// Runs a script, and then writes down the most memory that its process has had, in KiB.
const WITH_PEAK: &str = "import resource, runpy, sys
sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')
print('resident', resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr)";

/// `bare` is a command that runs the script and arguments which are added to it, on the card that replaces `{gpu}`.
pub fn run(shell: &Shell, trainings: &Path, bare: &[String], python: &Path) -> Result<()> {
    let memspec = crate::release_binary(shell)?;
    let mut report = format!(
        "# The cost of run\n\nMeasured by `cargo xtask bench --scripts` on {}.\n\
         The method is in [the manual](../docs/benchmarks.md#scripts).\n\n\
         | Script | Card | Bare, s | `memspec run`, s | Ratio | Second run, s | Peak resident MB |\n|---|---|--:|--:|--:|--:|--:|\n",
        memspec::hardware()
    );
    for training in Training::read(trainings, false)? {
        let (name, Training { script, args, gpu, .. }) = (training.name(), &training);
        eprintln!("timing {name}");
        let measured = |caches: &Path| {
            let mut run = Command::new(&memspec);
            run.env("XDG_CACHE_HOME", caches).args(["run", "--whole", "--gpu", gpu, "--"]).arg(python);
            run
        };
        let (mut theirs, mut ours, mut caches) = (f64::INFINITY, f64::INFINITY, shell.create_temp_dir()?);
        for _ in 0..ROUNDS {
            caches = shell.create_temp_dir()?;
            let mut peer = Command::new(&bare[0]);
            peer.args(bare[1..].iter().map(|word| word.replace("{gpu}", gpu))).arg(script).args(args);
            peer.envs(["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"].map(|name| (name, caches.path().join(name))));
            theirs = theirs.min(timed(&mut peer)?.0);
            ours = ours.min(timed(measured(caches.path()).arg(script).args(args))?.0);
        }
        let (again, log) = timed(measured(caches.path()).args(["-c", WITH_PEAK]).arg(script).args(args))?;
        let resident = log.rsplit_once("resident ").and_then(|(_, rest)| rest.lines().next());
        let megabytes = resident.context("the script did not end")?.parse::<u64>()? * 1024 / 1_000_000;
        let ratio = ours / theirs;
        report += &format!("| `{name}` | {gpu} | {theirs:.1} | {ours:.1} | {ratio:.2} | {again:.1} | {megabytes} |\n");
    }
    println!("{report}");
    Ok(shell.write_file("reports/run.md", report)?)
}

/// The seconds that a command takes, and its standard error.
pub fn timed(command: &mut Command) -> Result<(f64, String)> {
    let (start, mut log) = (Instant::now(), tempfile::tempfile()?);
    // A pipe would also wait for the compiler's workers, which outlive the peer.
    let status = command.stdout(Stdio::null()).stderr(log.try_clone()?).status()?;
    let seconds = start.elapsed().as_secs_f64();
    std::io::Seek::rewind(&mut log)?;
    let log = std::io::read_to_string(log)?;
    ensure!(status.success(), "{command:?} ended with {status}:\n{log}");
    Ok((seconds, log))
}
