//! Compares the ranks that ran with each other. Where those that should be alike are not, the rest may be larger still.

use std::collections::BTreeMap;

use memspec_core::units::human;

use super::{
    Layout, Rank, Roster,
    roster::{MOST, Reason, SAMPLE},
    verdict,
};
use crate::{
    journal::{Card, Journal},
    judge::Verdict,
};

/// Shards differ by less than one part in this many of the peak, where a dimension does not divide evenly.
const SLIGHT: u64 = 100;

/// The most by which the peaks allocated of one class differ, if that is not slight and some of the class did not run.
pub fn of(journal: &Journal, layout: &Layout) -> Option<u64> {
    let mut classes: BTreeMap<_, Vec<u64>> = BTreeMap::new();
    // Most scripts give the first rank more to do, or less.
    for (rank, entry) in journal.ranks().filter(|&(rank, _)| rank > 0) {
        classes.entry(layout.class(rank)).or_default().push(entry.figures().peaks().0);
    }
    let has_absent =
        |class| (0..layout.world()).any(|rank| !layout.ranks.contains(&rank) && layout.class(rank) == class);
    let spreads = classes.into_iter().filter_map(|(class, peaks)| {
        let (least, most) = (peaks.iter().min()?, peaks.iter().max()?);
        (most - least > most / SLIGHT && has_absent(class)).then_some(most - least)
    });
    spreads.max()
}

/// If ranks that ran to their end differ: with every rank if there is room, or else with a sample from all over the job.
pub fn widened(roster: &Roster, journal: &Journal, layout: &Layout) -> Option<Roster> {
    of(journal, layout).filter(|_| journal.entries.values().all(|entry| verdict::own(entry) == Verdict::Fits))?;
    let (world, mut wider) = (layout.world(), roster.clone());
    let count = if world <= MOST as u64 { world } else { SAMPLE as u64 };
    let sample: Vec<Rank> = (0..count).map(|place| place * (world - 1) / (count - 1)).collect();
    wider.because = Some("since those that ran differ".into());
    wider.grant(0, &sample, Reason::Others, world);
    sample.iter().any(|rank| !layout.ranks.contains(rank) && wider.ranks(world).contains(rank)).then_some(wider)
}

/// Why a job whose ranks differ by so much cannot be said to fit, if it cannot.
pub fn doubt(spread: u64, journal: &Journal) -> Option<String> {
    let cards = journal.ranks().flat_map(|(_, entry)| &entry.figures().cards);
    let left = cards.filter(|card| card.is_used()).map(Card::headroom).min().filter(|&left| left < spread)?;
    Some(format!("{}, and only {} is left; --ranks chooses more to run", describe(spread), human(left)))
}

pub fn describe(spread: u64) -> String {
    format!("the ranks that were run differ by {}, so one that was not may take more", human(spread))
}
