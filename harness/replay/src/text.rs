//! Replays and tunings for a terminal.

use std::io::{self, Write};

use memspec_core::{
    report::ByKind,
    table,
    units::{exact, grouped, human},
    words::{counted, printable},
};

use super::{
    Explanation, Replay, Split, settings_name,
    tune::{Recommendation, Trial, Tuning},
};

const MAX_SITES: usize = 10;
const MAX_MODULES: usize = 8;
/// Below these, only the settings that people try first are shown.
const MAX_SETTINGS: usize = 8;
const WELL_KNOWN: [&str; 3] = ["", "expandable_segments:True", "max_split_size_mb:128"];

pub fn write(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", replay.headline())?;
    for device in &replay.devices {
        writeln!(out, "\nDevice {} {}", device.device, device.verdict())?;
        table::write(device.summary().into_iter().map(|(label, value)| [label.into(), value]), |_| false, out)?;
        device.explanations().try_for_each(|explanation| write_explanation(explanation, out))?;
    }
    if let Some(pinned) = &replay.pinned {
        writeln!(out, "\n{}", pinned.title())?;
        table::write(pinned.rows(MAX_SITES), |column| column < 2, out)?;
    }
    Ok(())
}

pub fn write_explanation(explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{}", explanation.title())?;
    table::write(
        explanation.parts().into_iter().map(|(part, bytes)| [part.into(), grouped(bytes), human(bytes)]),
        |column| column > 0,
        out,
    )?;
    if !explanation.sites.is_empty() {
        explanation.split.iter().try_for_each(|split| write_split(split, out))?;
        writeln!(out, "\nLive bytes by call site")?;
        let splits = explanation.sites.iter().take(MAX_SITES).map(|site| site.by_kind).chain([None]);
        let rows = explanation.top_sites(MAX_SITES).into_iter().zip(splits).map(|((site, bytes, blocks), by_kind)| {
            [grouped(bytes), human(bytes), counted(blocks, "block"), site, by_kind.map(kinds).unwrap_or_default()]
        });
        table::write(rows, |column| column < 3, out)?;
    }
    Ok(())
}

fn write_split(split: &Split, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nLive bytes by kind")?;
    let share = |bytes| format!("{:.1}%", 100.0 * bytes as f64 / split.by_kind.total() as f64);
    let rows = split.by_kind.largest_first().into_iter();
    let rows = rows.map(|(kind, bytes)| [grouped(bytes), human(bytes), share(bytes), kind.to_string()]);
    table::write(rows, |column| column < 3, out)?;
    if split.modules.iter().any(|module| module.module.is_some()) {
        writeln!(out, "\nLive bytes by module")?;
        let rows = split.top_modules(MAX_MODULES).into_iter().map(|(module, by_kind)| {
            [grouped(by_kind.total()), human(by_kind.total()), printable(&module), kinds(by_kind)]
        });
        table::write(rows, |column| column < 2, out)?;
    }
    Ok(())
}

/// `activations`, or `activations 75%, parameters 25%`. A kind under 1% is left out.
fn kinds(by_kind: ByKind) -> String {
    let shares = by_kind.largest_first().into_iter().map(|(kind, bytes)| (kind, bytes as f64 / by_kind.total() as f64));
    let named = shares.filter(|&(_, share)| share >= 0.01).map(|(kind, share)| match share > 0.99 {
        true => kind.to_string(),
        false => format!("{kind} {:.0}%", 100.0 * share),
    });
    named.collect::<Vec<_>>().join(", ")
}

pub fn write_tuning(tuning: &Tuning, out: &mut dyn Write) -> io::Result<()> {
    let chosen = tuning.recommended.as_ref().map(|best| best.alloc_conf.as_str());
    let stands_out = |trial: &Trial| {
        trial.recorded || WELL_KNOWN.contains(&trial.alloc_conf.as_str()) || chosen == Some(&trial.alloc_conf)
    };
    let shown = (1..).zip(&tuning.settings).filter(|&(rank, trial)| rank <= MAX_SETTINGS || stands_out(trial));
    let shown: Vec<_> = shown.collect();
    let given = tuning.capacity.map(|capacity| format!("in {}", human(capacity))).unwrap_or_default();
    let header = ["", "settings", "fits in", "retries", "device allocations", "reserved with no limit", &given];
    let rows = shown.iter().map(|&(rank, trial)| {
        let at_capacity = trial.at_capacity.map(|outcome| if outcome.fits { "fits" } else { "fails" });
        [
            rank.to_string(),
            settings_name(&trial.alloc_conf) + if trial.recorded { " (recorded)" } else { "" },
            format!("{}{}", if trial.proven_smallest { "" } else { "*" }, exact(trial.smallest_capacity)),
            grouped(trial.retries),
            grouped(trial.device_allocs),
            human(trial.peak_reserved),
            at_capacity.unwrap_or_default().into(),
        ]
    });
    table::write(std::iter::once(header.map(String::from)).chain(rows), |column| !matches!(column, 1 | 6), out)?;
    writeln!(out, "\n{} were tried; --format json lists them all.", counted(tuning.settings.len(), "setting"))?;
    if shown.iter().any(|(_, trial)| !trial.proven_smallest) {
        writeln!(out, "* It fits there, but not every smaller capacity was tried.")?;
    }
    match &tuning.recommended {
        Some(best) => write_recommendation(best, out),
        None => writeln!(out, "\nNone of them fits."),
    }
}

fn write_recommendation(best: &Recommendation, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nWith {}, a replay fits in {}.", settings_name(&best.alloc_conf), exact(best.capacity))?;
    let sure = exact(best.always_fits_from);
    match (best.always_fits_from <= best.capacity, best.fails_just_below) {
        (true, _) => writeln!(out, "It fits every larger capacity too."),
        (false, true) => writeln!(out, "Some larger capacities fail; every one from {sure} fits."),
        (false, false) => writeln!(out, "Not every larger capacity was tried; every one from {sure} fits."),
    }?;
    best.approximate.iter().try_for_each(|cause| writeln!(out, "Approximate: {}.", printable(cause)))?;
    writeln!(out, "\n{}", printable(&best.export))
}
