//! The reference beside PyTorch, on one corpus.

use std::{path::Path, time::Instant};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::CORPUS;

/// The two run in turn, and the fastest run of each counts.
const ROUNDS: usize = 3;

pub fn measure(shell: &Shell, python: &Path) -> Result<String> {
    if !crate::matrix::is_installed(shell, python, "torch") {
        return Ok("Not measured: PyTorch was not installed.\n".into());
    }
    let memspec = crate::release_binary(shell)?;
    let checks = [
        cmd!(shell, "{memspec} check {CORPUS...} --jobs 1"),
        cmd!(shell, "{memspec} check {CORPUS...} --jobs 1 --target torch --python {python}"),
    ];
    let (mut seconds, mut tallies) = ([f64::INFINITY; 2], [const { String::new() }; 2]);
    for round in 1..=ROUNDS {
        eprintln!("the reference beside PyTorch, round {round} of {ROUNDS}");
        for (index, check) in checks.iter().enumerate() {
            let start = Instant::now();
            // This fails unless every case holds.
            let report = check.read()?;
            seconds[index] = seconds[index].min(start.elapsed().as_secs_f64());
            tallies[index] = report.lines().last().unwrap_or_default().into();
        }
    }
    let rows: String =
        tallies.iter().zip(seconds).map(|(tally, seconds)| format!("| {tally} | {seconds:.2} |\n")).collect();
    Ok(format!(
        "`memspec check --jobs 1` on the recorded cases, from start to end. The reference is **{:.0} times as fast**.\n\n\
         | Run | Seconds |\n|---|--:|\n{rows}",
        seconds[1] / seconds[0]
    ))
}
