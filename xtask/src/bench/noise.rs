//! Tests the timing gate itself: it must stay quiet on an unchanged build, and notice a twofold slowdown.

use anyhow::{Result, ensure};
use xshell::Shell;

use super::timings::measure;

const UNCHANGED_RUNS: usize = 10;

pub fn run(shell: &Shell) -> Result<()> {
    let baseline = measure(shell, 1)?.timings;
    let count = baseline.timings.len();
    let mut report = format!(
        "# The timing gate against noise\n\nMeasured by `cargo xtask bench --noise` on {}.\n\
         Each run is compared with a first one, as `memspec diff` compares them.\n\n\
         | Run | Benchmarks flagged, of {count} | Least and greatest change |\n|---|--:|--:|\n",
        baseline.hardware
    );
    let mut sound = true;
    for number in 1..=UNCHANGED_RUNS + 1 {
        let (slowdown, label, due) = if number <= UNCHANGED_RUNS {
            (1, format!("unchanged {number}"), 0)
        } else {
            (2, "twice the work".into(), count)
        };
        let timings = measure(shell, slowdown)?.timings;
        let flagged = baseline.changes_to(&timings).len();
        let factors = baseline.timings.iter().zip(&timings.timings).map(|(old, new)| new.ratio / old.ratio);
        let (least, greatest) =
            factors.fold((f64::INFINITY, 0.0), |(least, greatest), factor| (factor.min(least), factor.max(greatest)));
        report += &format!("| {label} | {flagged} | {least:.2}x to {greatest:.2}x |\n");
        sound &= flagged == due;
    }
    shell.write_file("reports/noise.md", &report)?;
    println!("{report}");
    ensure!(sound, "the timing gate is not reliable on this machine");
    Ok(())
}
