//! Holds `memspec run` to convolutional, compiled and graphed trainings on the cards that they were recorded on.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::trainings::Training;

pub fn run(shell: &Shell, python: &Path) -> Result<()> {
    let memspec = crate::release_binary(shell)?;
    for training in Training::read(&shell.current_dir().join("reports/trainings/expected.jsonl"), false)? {
        let Training { script, args, gpu, .. } = &training;
        let run = cmd!(shell, "{memspec} run --gpu {gpu} --format json -- {python} {script} {args...}");
        let output = run.quiet().ignore_status().output()?;
        let log = || String::from_utf8_lossy(&output.stderr).into_owned();
        let (name, report) = (training.name(), serde_json::from_slice::<Value>(&output.stdout).with_context(log)?);
        let [allocated, reserved] = training.differences(&report).with_context(log)?;
        println!("{name} on {gpu}: allocated {:+.2}%, reserved {:+.2}%", allocated * 100.0, reserved * 100.0);
    }
    Ok(())
}
