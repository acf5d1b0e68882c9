//! Runs the criterion benchmarks in rounds, and divides each by the calibration loop of its own round.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use memspec::timing::{ROUNDS, Rounds, Timing, Timings};
use serde::Deserialize;
use xshell::{Shell, cmd};

pub struct Measured {
    pub timings: Timings,
    /// The calibration loop's median time.
    calibration_ns: f64,
}

/// `slowdown` does every benchmark's work that many times over.
pub fn measure(shell: &Shell, slowdown: u32) -> Result<Measured> {
    cmd!(shell, "cargo bench --package memspec --bench core --no-run").quiet().run()?;
    let (mut results, mut calibrations) = (BTreeMap::<_, Rounds>::new(), Vec::new());
    for number in 1..=ROUNDS {
        eprintln!("round {number} of {ROUNDS}");
        let mut times = round(shell, slowdown)?;
        let calibration =
            times.extract_if(.., |name, _| name.starts_with("calibration/")).map(|(_, ns)| ns).reduce(f64::min);
        let calibration = calibration.context("the calibration loop did not run")?;
        calibrations.push(calibration);
        times.into_iter().for_each(|(name, ns)| results.entry(name).or_default().add(ns, calibration));
    }
    calibrations.sort_by(f64::total_cmp);
    let timings = results.into_iter().map(|(name, rounds)| rounds.timing(name));
    Ok(Measured {
        timings: Timings::new(memspec::hardware(), timings.collect()),
        calibration_ns: calibrations[ROUNDS / 2],
    })
}

/// Nanoseconds for one item of each benchmark, in its fastest sample: other loads only ever add time.
fn round(shell: &Shell, slowdown: u32) -> Result<BTreeMap<String, f64>> {
    #[derive(Deserialize)]
    struct Benchmark {
        full_id: String,
        throughput: BTreeMap<String, f64>,
    }
    #[derive(Deserialize)]
    struct Samples {
        iters: Vec<f64>,
        times: Vec<f64>,
    }
    let home = shell.create_temp_dir()?;
    let bench = cmd!(shell, "cargo bench --package memspec --bench core").env("CRITERION_HOME", home.path());
    bench.env("MEMSPEC_BENCH_SLOWDOWN", slowdown.to_string()).output()?;
    let read = |folder: &Path| -> Result<_> {
        let Benchmark { full_id, throughput } =
            serde_json::from_str(&shell.read_file(folder.join("new/benchmark.json"))?)?;
        let Samples { iters, times } = serde_json::from_str(&shell.read_file(folder.join("new/sample.json"))?)?;
        let fastest = times.iter().zip(iters).map(|(time, iterations)| time / iterations).fold(f64::INFINITY, f64::min);
        Ok((full_id, fastest / throughput.get("Elements").context("a benchmark has no item count")?))
    };
    let groups =
        shell.read_dir(home.path())?.into_iter().map(|group| shell.read_dir(group)).collect::<Result<Vec<_>, _>>()?;
    groups.iter().flatten().map(|folder| read(folder)).collect()
}

impl Measured {
    pub fn table(&self) -> String {
        let rows = self.timings.timings.iter().map(|Timing { name, ratio, low, high, .. }| {
            format!("| {name} | {:.0} | {ratio} | {low} to {high} |\n", ratio * self.calibration_ns)
        });
        format!(
            "For one layout operation, allocator event or case step. The calibration loop took {:.1} µs.\n\n\
             | Benchmark | ns | Ratio to the loop | 96% interval |\n|---|--:|--:|--:|\n{}",
            self.calibration_ns / 1000.0,
            rows.collect::<String>()
        )
    }
}
