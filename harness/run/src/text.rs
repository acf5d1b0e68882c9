//! A script's measurement for a terminal.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use memspec_core::{
    report::{Outcome, Palette},
    table,
    units::{exact, grouped, human},
    words::{counted, printable, ranges},
};
use memspec_replay::{settings_name, text::write_explanation};

use super::{Advice, DeviceRun, Measurement, Verdict, simgpu::COMMUNICATION_SOURCES};

const MAX_FILES: usize = 3;

pub fn write(run: &Measurement, palette: Palette, out: &mut dyn Write) -> io::Result<()> {
    let gpu = &run.simulated_gpu.name;
    let caught: u64 = run.devices.iter().map(|device| device.stats.ooms).sum();
    let (verdict, outcome, why) = match &run.verdict {
        Verdict::Fits if caught > 0 => {
            let errors = counted(caught as usize, "out-of-memory error");
            ("FITS", Outcome::Unsupported, format!(", but only by catching {errors}"))
        }
        Verdict::Fits => ("FITS", Outcome::Passed, String::new()),
        Verdict::DoesNotFit => ("DOES NOT FIT", Outcome::Failed, String::new()),
        Verdict::Unknown { reason, .. } => ("UNKNOWN", Outcome::Unsupported, format!(": {}", printable(reason))),
    };
    writeln!(out, "{} on a simulated {gpu}{why}", palette.paint(verdict, outcome))?;
    let worst = run.worst();
    if let Some(row) = worst.filter(|row| run.devices.len() > 1 || row.ranks.len() > 1) {
        write_rows(&run.devices, out)?;
        let rank = if has_ranks(&run.devices) { format!("rank {}, ", row.rank) } else { String::new() };
        writeln!(out, "\nThe worst is {rank}card {}", row.card)?;
    }
    let mut lines = worst.map(figures).unwrap_or_default();
    lines.extend(advice(&run.advice, gpu));
    let files: BTreeSet<_> = run.devices.iter().filter_map(|row| Some((row.rank, row.snapshot.as_ref()?))).collect();
    lines.extend(
        files.iter().filter(|_| has_ranks(&run.devices)).map(|(_, file)| ("snapshot", file.display().to_string())),
    );
    if run.trials.count > 1 {
        lines.push(("trials", format!("{}, with different made-up values", run.trials.count)));
    }
    lines.extend(run.hollow.iter().map(|model| ("hollow", format!("{model}, whose weights are made up"))));
    lines.extend(run.skipped.iter().map(|part| ("skipped", part.clone())));
    lines.extend(run.assumptions.iter().map(|assumption| ("assumed", assumption.clone())));
    lines.extend(run.unused_declarations.iter().map(|unused| ("not needed", format!("--assume {unused}"))));
    lines.extend(run.blocked.iter().map(|address| ("blocked", format!("{address}; --allow-network allows it"))));
    if let Some(scratch) = &run.scratch {
        let (count, bytes) = (counted(scratch.files.len(), "file"), human(scratch.bytes));
        let fate = match &scratch.folder {
            Some(folder) => format!("went to {}; --allow-writes DIR lets them through", folder.display()),
            None => "discarded; --keep-scratch keeps them, and --allow-writes DIR lets them through".into(),
        };
        lines.push(("writes", format!("{count}, {bytes}, {fate}")));
        lines.extend(scratch.files.iter().take(MAX_FILES).map(|file| ("", file.display().to_string())));
    }
    if !lines.is_empty() {
        table::write(lines.into_iter().map(|(label, value)| [label.into(), printable(&value)]), |_| false, out)?;
    }
    worst.iter().flat_map(|row| &row.explanation).try_for_each(|explanation| write_explanation(explanation, out))
}

fn has_ranks(rows: &[DeviceRun]) -> bool {
    rows.iter().any(|row| row.ranks != [0])
}

fn write_rows(rows: &[DeviceRun], out: &mut dyn Write) -> io::Result<()> {
    let heads = ["ranks", "card", "peak allocated", "peak reserved", "capacity", "needs", "headroom", "verdict"];
    let cells = |row: &DeviceRun| {
        let verdict = row.fits.map_or("stopped", |fits| if fits { "fits" } else { "does not fit" });
        let [allocated, reserved, capacity] =
            [row.stats.peak_allocated, row.stats.peak_reserved, row.capacity].map(human);
        let [needs, headroom] = [row.needs, row.headroom].map(|bytes| bytes.map(human).unwrap_or_default());
        [ranges(&row.ranks), row.card.to_string(), allocated, reserved, capacity, needs, headroom, verdict.into()]
    };
    let first = usize::from(!has_ranks(rows));
    let lines = [heads.map(String::from)].into_iter().chain(rows.iter().map(cells));
    table::write(lines.map(|line| line[first..].to_vec()), |column| (1..7).contains(&(column + first)), out)
}

fn figures(device: &DeviceRun) -> Vec<(&'static str, String)> {
    let DeviceRun { fits, stats, capacity, limit, headroom, steps, approximate, torch, alloc_conf, variables, .. } =
        device;
    let until = if *fits == Some(true) { "" } else { " until then" };
    let mut lines = vec![
        ("peak allocated", exact(stats.peak_allocated) + until),
        ("peak reserved", exact(stats.peak_reserved) + until),
        ("capacity", exact(*capacity)),
    ];
    if device.communication > 0 {
        let fate = if device.communication_failed { "found no room" } else { "besides" };
        let estimate = human(device.communication);
        lines.push(("NCCL", format!("about {estimate} {fate}, an estimate from {COMMUNICATION_SOURCES}")));
    }
    if device.occupied > 0 {
        lines.push(("other ranks", exact(device.occupied) + " besides, on the same card"));
    }
    lines.extend(limit.map(|limit| ("limit", exact(limit) + ", by the script's memory fraction")));
    lines.extend(device.needs.map(|needs| ("needs", needed(needs, device))));
    lines.extend(headroom.map(|headroom| ("headroom", exact(headroom))));
    lines.extend(device.uncertainty.map(|error| ("close", close_call(error, device.communication > 0))));
    if device.managed > 0 {
        lines.push(("managed", exact(device.managed) + " besides, which moves to the host as the card fills"));
    }
    if device.host.pinned > 0 {
        lines.push(("host pinned", exact(device.host.pinned)));
    }
    lines.push(("host resident", human(device.host.resident) + " at most, as measured"));
    lines.push(("retries", grouped(stats.retries)));
    if *fits != Some(true) && stats.ooms > 1 {
        lines.push(("ran out", format!("{} times", grouped(stats.ooms))));
    }
    lines.extend(steps.map(|steps| ("steps", grouped(steps))));
    lines.extend(device.leak.iter().map(|leak| ("leak", leak.describe())));
    lines.push(("PyTorch", format!("{torch}, with {}", settings_name(alloc_conf))));
    lines.extend(variables.iter().map(|(name, value)| ("environment", format!("{name}={value}"))));
    lines.extend(approximate.iter().map(|cause| ("approximate", cause.clone())));
    lines
}

fn needed(needs: u64, DeviceRun { fits, capacity, needs_approximate, .. }: &DeviceRun) -> String {
    let excess = match needs.checked_sub(*capacity) {
        _ if *fits != Some(false) => String::new(),
        Some(excess @ 1..) => format!(", which is {} more", human(excess)),
        _ => ", on which the cache is emptied at a better moment".into(),
    };
    let doubt = if needs_approximate.is_empty() { "" } else { "; it may fit in less, as " };
    format!("{}{excess}{doubt}{}", exact(needs), needs_approximate.join(", and "))
}

pub(crate) fn close_call(error: u64, communicates: bool) -> String {
    let estimates =
        if communicates { "the CUDA context's and NCCL's estimates" } else { "the CUDA context's estimate" };
    format!("the margin is within the error of {estimates}, {}, so a real card could go either way", human(error))
}

fn advice(Advice { cards, export }: &Advice, simulated: &str) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(export.iter().map(|line| ("fits with", line.clone())));
    match cards.as_deref() {
        None => {}
        Some([]) => lines.push(("fits on", "none of the cards that memspec knows".into())),
        Some(cards) => {
            let names = cards.iter().map(|card| format!("{}{}", card.name, if card.barely { " (barely)" } else { "" }));
            lines.push(("fits on", Vec::from_iter(names).join(", ")));
            lines.push(("", format!("going by the {simulated}'s kernels and workspaces; --gpu tries another's")));
        }
    }
    lines
}
