//! A list of training scripts, each with a card and the peaks that PyTorch reached on it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

/// What is reserved also depends on which kernels an autotuner tries.
const ALLOCATED: f64 = 0.005;
const RESERVED: f64 = 0.03;

#[derive(Deserialize)]
pub struct Training {
    pub script: PathBuf,
    pub args: Vec<String>,
    pub gpu: String,
    pub ranks: u32,
    peak_allocated: u64,
    peak_reserved: u64,
}

impl Training {
    /// Those on one card or those on several, from a file with a JSON object on each line. Its scripts lie beside it.
    pub fn read(file: &Path, on_several: bool) -> Result<Vec<Self>> {
        let file = std::path::absolute(file)?;
        let lines = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let mut trainings: Vec<Self> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        trainings.retain(|training| (training.ranks > 1) == on_several);
        ensure!(!trainings.is_empty(), "{} has no such training", file.display());
        trainings.iter_mut().for_each(|training| training.script = file.with_file_name(&training.script));
        Ok(trainings)
    }

    /// How far a run's first row is from what was recorded, as shares of the peaks allocated and reserved.
    pub fn differences(&self, report: &Value) -> Result<[f64; 2]> {
        ensure!(report["verdict"] == "fits", "{} is {}: {}", self.name(), report["verdict"], report["reason"]);
        let off =
            |fact: &str, expected: u64| report["devices"][0][fact].as_f64().unwrap_or(0.0) / expected as f64 - 1.0;
        let (allocated, reserved) =
            (off("peak_allocated", self.peak_allocated), off("peak_reserved", self.peak_reserved));
        // Among several ranks, `record_stream` makes what is reserved a matter of timing.
        let is_timed = self.ranks > 1 && report["devices"][0]["approximate"].to_string().contains("record_stream");
        ensure!(
            allocated.abs() <= ALLOCATED && (is_timed || reserved.abs() <= RESERVED),
            "{} is off by {allocated:+.4} allocated and {reserved:+.4} reserved",
            self.name()
        );
        Ok([allocated, reserved])
    }

    pub fn name(&self) -> String {
        let file = self.script.file_name().unwrap_or_default().to_string_lossy();
        format!("{file} {}", self.args.join(" ")).trim_end().into()
    }
}
