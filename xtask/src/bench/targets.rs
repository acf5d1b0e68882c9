//! The reference beside PyTorch, on the same cases.

use std::{path::Path, time::Instant};

use anyhow::Result;
use memspec::{suite, units::grouped};
use xshell::{Shell, cmd};

use super::CORPUS;

/// The two run in turn, and the fastest run of each counts.
const ROUNDS: usize = 3;

const TRAINING: [&str; 1] = ["cases/training"];

pub fn measure(shell: &Shell, python: &Path) -> Result<String> {
    if !crate::matrix::is_installed(shell, python, "torch") {
        return Ok("Not measured: PyTorch was not installed.\n".into());
    }
    let memspec = crate::release_binary(shell)?;
    let mut table = String::from(
        "`memspec check --jobs 1`, from start to end.\n\n| Cases | Reference, s | `torch`, s | Times as fast |\n|---|--:|--:|--:|\n",
    );
    for (subject, paths) in
        [("Tensors, models and the allocator", &CORPUS[..]), ("Computation and training", &TRAINING)]
    {
        let checks = [
            cmd!(shell, "{memspec} check {paths...} --jobs 1"),
            cmd!(shell, "{memspec} check {paths...} --jobs 1 --target torch --python {python}"),
        ];
        let mut seconds = [f64::INFINITY; 2];
        for round in 1..=ROUNDS {
            eprintln!("the reference beside PyTorch, round {round} of {ROUNDS}");
            for (fastest, check) in seconds.iter_mut().zip(&checks) {
                let start = Instant::now();
                // This fails unless every case holds.
                check.read()?;
                *fastest = fastest.min(start.elapsed().as_secs_f64());
            }
        }
        let count = grouped(
            suite::load(&Vec::from_iter(paths.iter().map(|path| shell.current_dir().join(path))))?.len() as u64,
        );
        let [reference, torch] = seconds;
        table += &format!("| {subject} ({count}) | {reference:.3} | {torch:.2} | **{:.0}** |\n", torch / reference);
    }
    Ok(table)
}
