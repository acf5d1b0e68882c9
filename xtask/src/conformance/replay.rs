//! Holds `memspec replay` and `memspec tune` to runs of PyTorch, and to snapshots from real GPUs.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use super::Row;

/// Real GPUs' snapshots, with the allocations, peak reserved and peak allocated bytes that `SOURCES.md` gives for them.
const GPU_SNAPSHOTS: [(&str, u64, u64, Option<u64>); 6] = [
    ("tiny", 36, 3_781_165_056, Some(3_249_144_832)),
    ("from-empty", 7946, 1_897_922_560, Some(1_790_894_592)),
    ("segment-frees", 782, 24_366_809_088, Some(18_498_865_664)),
    ("mid-run", 3221, 937_426_944, Some(764_083_200)),
    ("mid-run-ambiguous", 7591, 12_660_506_624, None),
    ("no-trace", 0, 11_844_714_496, Some(11_840_159_744)),
];

/// `data` is a folder with `gpu-snapshots/`. Those are other people's files, and so are not in the repository.
pub fn run(shell: &Shell, data: Option<&Path>) -> Result<()> {
    let (memspec, snapshots) = (crate::release_binary(shell)?, super::unpack_snapshots(shell)?);
    let ask = |command: &str, file: &Path, options: &[&str]| -> Result<Value> {
        let output = cmd!(shell, "{memspec} {command} {file} {options...} --format json").ignore_status().read()?;
        serde_json::from_str(&output).with_context(|| format!("cannot {command} {}", file.display()))
    };
    let mut differences = Vec::new();
    let mut compare = |subject: &str, found: &Value, expected: Value| {
        differences.extend((*found != expected).then(|| format!("{subject} is {found}, not {expected}")));
    };

    let rows = Row::read(shell)?;
    for Row { script, alloc_conf, capacity, peak_allocated, peak_reserved, retries, fits } in &rows {
        let file = snapshots.path().join(script).with_extension("pickle");
        let replay = ask("replay", &file, &["--alloc-conf", alloc_conf, "--capacity", &capacity.to_string()])?;
        let found = ["peak_allocated", "peak_reserved", "retries", "fits"].map(|fact| &replay["devices"][0][fact]);
        let subject = format!("peaks, retries and fit of {script} under `{alloc_conf}` in {capacity}");
        compare(&subject, &json!(found), json!([peak_allocated, peak_reserved, retries, fits]));
    }

    let real = Vec::from_iter(data.into_iter().flat_map(|data| GPU_SNAPSHOTS.map(|snapshot| (data, snapshot))));
    for &(data, (name, allocations, reserved, allocated)) in &real {
        let device = &ask("replay", &data.join(format!("gpu-snapshots/{name}.pickle")), &[])?["devices"][0];
        let placed = json!([device["placements"]["matched"], device["placements"]["total"]]);
        compare(&format!("placed and total of {name}"), &placed, json!([allocations, allocations]));
        compare(&format!("peak_reserved of {name}"), &device["peak_reserved"], reserved.into());
        if let Some(allocated) = allocated {
            compare(&format!("peak_allocated of {name}"), &device["peak_allocated"], allocated.into());
        }
    }

    // PyTorch ran out of memory here with the defaults, and did not with expandable segments.
    let tuning = ask("tune", &snapshots.path().join("gpt2_varlen.pickle"), &["--capacity", "13950255104"])?;
    let advice = tuning["recommended"]["alloc_conf"].as_str().and_then(|conf| conf.split(',').next());
    compare("the advice for gpt2_varlen", &json!(advice), "expandable_segments:True".into());

    ensure!(differences.is_empty(), "replay differs from what was recorded:\n{}", differences.join("\n"));
    println!("replay agrees with {} runs of PyTorch and {} snapshots from real GPUs", rows.len(), real.len());
    Ok(())
}
