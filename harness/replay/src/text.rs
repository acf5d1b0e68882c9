//! Replays and tunings for a terminal.

use std::io::{self, Write};

use memspec_core::{
    report::Palette,
    table,
    units::{exact, grouped, human},
    words::{counted, printable},
};

use super::{
    Replay,
    breakdown::MAX_SITES,
    settings_name,
    tune::{Candidate, Recommendation, Tuning},
};

/// Below these, only the settings that people try first are shown.
const MAX_SETTINGS: usize = 8;
const WELL_KNOWN: [&str; 3] = ["", "expandable_segments:True", "max_split_size_mb:128"];

pub fn write(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", replay.headline())?;
    for device in &replay.devices {
        writeln!(out)?;
        device.overview(MAX_SITES).write(Palette::Plain, out)?;
    }
    if let Some(pinned) = &replay.pinned {
        writeln!(out, "\n{}", pinned.title())?;
        table::write(pinned.rows(MAX_SITES), |column| column < 2, out)?;
    }
    Ok(())
}

pub fn write_tuning(tuning: &Tuning, out: &mut dyn Write) -> io::Result<()> {
    let chosen = tuning.recommended.as_ref().map(|best| best.alloc_conf.as_str());
    let stands_out = |trial: &Candidate| {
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
