//! What `memspec run` costs beside the same script on a bare stand-in for the CUDA runtime.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

/// Each side runs this many times, in turn with the other, and its fastest run counts.
const ROUNDS: usize = 3;
/// Runs a script, and then writes down the most memory that its process has had, in KiB.
const WITH_PEAK: &str = "import resource, runpy, sys
sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')
print('resident', resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr)";

/// `bare` is a command that runs the script which is added as its last argument.
pub fn run(shell: &Shell, scripts: &[PathBuf], bare: &[String], python: &Path) -> Result<()> {
    let memspec = crate::release_binary(shell)?;
    let measured = || {
        let mut run = Command::new(&memspec);
        run.args(["run", "--gpu", "a100-80gb", "--"]).arg(python);
        run
    };
    let mut report = format!(
        "# The cost of run\n\nMeasured by `cargo xtask bench --scripts` on {}.\n\
         The method is in [the manual](../docs/benchmarks.md).\n\n\
         | Script | Bare, s | `memspec run`, s | Ratio | Peak resident MB |\n|---|--:|--:|--:|--:|\n",
        super::hardware()?
    );
    for script in scripts {
        let name = script.file_name().unwrap_or_default().display();
        eprintln!("timing {name}");
        let (mut theirs, mut ours) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..ROUNDS {
            theirs = theirs.min(seconds(Command::new(&bare[0]).args(&bare[1..]).arg(script))?);
            ours = ours.min(seconds(measured().arg(script))?);
        }
        let log = String::from_utf8(measured().args(["-c", WITH_PEAK]).arg(script).output()?.stderr)?;
        let kib: u64 = log.rsplit_once("resident ").context("the script did not end")?.1.trim().parse()?;
        report +=
            &format!("| {name} | {theirs:.1} | {ours:.1} | {:.2} | {} |\n", ours / theirs, kib * 1024 / 1_000_000);
    }
    println!("{report}");
    Ok(shell.write_file("reports/run.md", report)?)
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(start.elapsed().as_secs_f64())
}
