//! Holds `memspec run` to runs of PyTorch, and to scripts that fool a plain simulation.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{Row, WORKLOADS};

const TOLERANCE: f64 = 0.001;
/// The peaks of allocated memory that PyTorch reached when each script was made to take the right branch.
const VALUE_DEPENDENT: [(&str, u64); 3] =
    [("trainer.py", 10_703_140_864), ("generate.py", 193_575_424), ("skip_bad_loss.py", 83_927_552)];

pub fn run(shell: &Shell, python: &Path) -> Result<()> {
    let (workloads, mut rows) = (shell.current_dir().join(WORKLOADS), Row::read(shell)?);
    let (memspec, scratch, shell) = (crate::release_binary(shell)?, shell.create_temp_dir()?, Shell::new()?);
    shell.change_dir(scratch.path());
    let measure = |script: &str, options: &[&str], arguments: &[&str]| -> Result<Value> {
        let script = workloads.join(script);
        let run =
            cmd!(shell, "{memspec} run --gpu a100-80gb --format json {options...} -- {python} {script} {arguments...}");
        let output = run.ignore_status().output()?;
        serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let (mut differences, mut exact) = (Vec::new(), true);
    let mut compare = |subject: &str, report: &Value, verdict: &str, peaks: &[(&str, u64)]| {
        if report["verdict"] != verdict {
            differences.push(format!("{subject} is {}, not {verdict}: {}", report["verdict"], report["reason"]));
        }
        for &(fact, expected) in peaks {
            let found = report["devices"][0][fact].as_u64().unwrap_or_default();
            exact &= found == expected;
            if found.abs_diff(expected) as f64 > expected as f64 * TOLERANCE {
                differences.push(format!("{fact} of {subject} is {found}, not {expected}"));
            }
        }
    };

    // It was recorded without cuDNN's workspaces. `trainings` has the same model with them.
    rows.retain(|row| row.script != "resnet50.py");
    for Row { script, alloc_conf, capacity, peak_allocated, peak_reserved, fits, .. } in &rows {
        let report = measure(script, &["--alloc-conf", alloc_conf, "--capacity", &capacity.to_string()], &[])?;
        let peaks = [("peak_allocated", *peak_allocated), ("peak_reserved", *peak_reserved)];
        let verdict = if *fits { "fits" } else { "does_not_fit" };
        compare(&format!("{script} under `{alloc_conf}` in {capacity}"), &report, verdict, &peaks);
    }
    for (script, peak) in VALUE_DEPENDENT {
        compare(script, &measure(&format!("value-dependent/{script}"), &[], &[])?, "fits", &[("peak_allocated", peak)]);
    }
    compare("beam search", &measure("value-dependent/generate.py", &[], &["4"])?, "fits", &[]);

    shell.write_file("best.pt", "real weights")?;
    let report = measure("value-dependent/overwrite.py", &[], &[])?;
    compare("overwrite.py", &report, "fits", &[]);
    ensure!(shell.read_binary_file("best.pt")? == b"real weights", "overwrite.py changed best.pt");

    ensure!(differences.is_empty(), "run differs from what was recorded:\n{}", differences.join("\n"));
    let how = if exact { "to the byte" } else { "within 0.1%" };
    println!("run agrees with {} runs of PyTorch {how}", rows.len() + VALUE_DEPENDENT.len());
    Ok(())
}
