//! A script's figures for each rank and card that differs, and how they change.

use std::{fmt, ops::RangeInclusive};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Delta;
use crate::{fact::Fact, units::human, words::abridged};

/// What some ranks each take of one card.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// Such as `1-6, 8`. The figures are those of one of them.
    pub ranks: String,
    /// That rank's number for the card, as in `cuda:1`.
    pub device: u64,
    /// Null if another row ran out of memory first.
    pub fits: Option<bool>,
    pub ooms: u64,
    pub peak_allocated: u64,
    pub peak_reserved: u64,
}

/// The figures that differ for some ranks on one card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowChange {
    pub ranks: String,
    pub device: u64,
    pub deltas: Vec<Delta>,
}

impl Row {
    /// Stands for every rank of a step that has no rows.
    pub(crate) fn only(peak_allocated: u64, peak_reserved: u64, ooms: u64) -> Self {
        Self { ranks: format!("0-{}", u64::MAX), peak_allocated, peak_reserved, ooms, ..Self::default() }
    }

    pub(super) fn place(&self) -> String {
        place(&self.ranks, self.device)
    }

    fn spans(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.ranks.split(',').filter_map(|span| {
            let (first, last) = span.trim().split_once('-').unwrap_or((span.trim(), span.trim()));
            Some(first.parse().ok()?..=last.parse().ok()?)
        })
    }

    /// The ranks that are in both, or nothing if none is.
    fn common_ranks(&self, other: &Self) -> Option<String> {
        let pairs = self.spans().flat_map(|own| other.spans().map(move |other| (own.clone(), other)));
        let spans = pairs.map(|(own, other)| (*own.start().max(other.start()), *own.end().min(other.end())));
        let text = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        let spans: Vec<_> = spans.filter(|(first, last)| first <= last).map(text).collect();
        (!spans.is_empty()).then(|| spans.join(", "))
    }

    fn figures(&self) -> [(Fact, u64); 3] {
        [(Fact::PeakAllocated, self.peak_allocated), (Fact::PeakReserved, self.peak_reserved), (Fact::Ooms, self.ooms)]
    }
}

impl RowChange {
    /// Each rank is held to its own earlier figures, however the ranks are grouped now. A card that it did not use, or
    /// no longer uses, counts as empty.
    pub(crate) fn between(old: &[Row], new: &[Row]) -> Vec<Self> {
        // The number of a rank's only card goes with the rank that was measured, and tells nothing.
        let is_only = |row: &Row, rows: &[Row]| rows.iter().filter(|other| other.ranks == row.ranks).count() == 1;
        let shared = |before: &Row, after: &Row| {
            let is_same_card = before.device == after.device || (is_only(before, old) && is_only(after, new));
            before.common_ranks(after).filter(|_| is_same_card)
        };
        let (empty, mut changes) = (Row::default(), Vec::new());
        let mut add = |ranks: String, device, before: &Row, after: &Row| {
            let pairs = before.figures().into_iter().zip(after.figures());
            let deltas = pairs.map(|((fact, before), (_, after))| Delta { fact, before, after });
            changes.push(Self { ranks, device, deltas: deltas.filter(|delta| delta.magnitude() > 0).collect() });
        };
        for after in new {
            let earlier: Vec<_> = old.iter().filter_map(|before| Some((shared(before, after)?, before))).collect();
            if earlier.is_empty() {
                add(after.ranks.clone(), after.device, &empty, after);
            }
            earlier.into_iter().for_each(|(ranks, before)| add(ranks, after.device, before, after));
        }
        for before in old.iter().filter(|before| new.iter().all(|after| shared(before, after).is_none())) {
            add(before.ranks.clone(), before.device, before, &empty);
        }
        changes.retain(|change| !change.deltas.is_empty());
        changes
    }

    fn place(&self) -> String {
        place(&self.ranks, self.device)
    }
}

/// A report may come from anywhere, so only what ranks are written with is let through.
fn place(ranks: &str, device: u64) -> String {
    let ranks = ranks.replace(|letter: char| !matches!(letter, '0'..='9' | '-' | ',' | ' '), "");
    match ranks {
        _ if ranks.ends_with(&u64::MAX.to_string()) => format!("cuda:{device}"),
        _ if ranks.contains(['-', ',']) => format!("ranks {}, cuda:{device}", abridged(&ranks)),
        _ => format!("rank {ranks}, cuda:{device}"),
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (allocated, reserved) = (human(self.peak_allocated), human(self.peak_reserved));
        let ending = if self.fits == Some(false) { ", and does not fit" } else { "" };
        write!(f, "{}: {allocated} allocated and {reserved} reserved{ending}", self.place())
    }
}

impl fmt::Display for RowChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deltas: Vec<_> = self.deltas.iter().map(Delta::to_string).collect();
        write!(f, "{}: {}", self.place(), deltas.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(ranks: &str, device: u64, peak_allocated: u64) -> Row {
        Row { ranks: ranks.into(), device, peak_allocated, ..Row::default() }
    }

    fn changes(old: &[Row], new: &[Row]) -> Vec<(String, u64, u64)> {
        let changes = RowChange::between(old, new).into_iter();
        changes.map(|change| (change.place(), change.deltas[0].before, change.deltas[0].after)).collect()
    }

    #[test]
    fn a_rank_is_held_to_its_own_figures_however_ranks_are_grouped() {
        let old = [row("0", 0, 90), row("1-6, 8", 1, 50), row("7", 7, 70)];
        assert_eq!(changes(&old, &[row("0", 0, 90), row("1-2", 1, 50), row("3-6, 8", 3, 50), row("7", 7, 70)]), []);
        let expected = [("ranks 5-6, 8, cuda:5".into(), 50, 70)];
        assert_eq!(changes(&old, &[row("0", 0, 90), row("1-4", 1, 50), row("5-8", 5, 70)]), expected);
        let expected = [("rank 7, cuda:7".into(), 50, 70)];
        assert_eq!(changes(&[Row::only(50, 0, 0)], &old[1..]), expected);
    }

    #[test]
    fn a_card_that_comes_or_goes_counts_as_empty() {
        let two = [row("0", 0, 90), row("0", 1, 10)];
        assert_eq!(changes(&[Row::only(90, 0, 0)], &two), [("rank 0, cuda:1".into(), 0, 10)]);
        assert_eq!(changes(&two, &[Row::only(90, 0, 0)]), [("rank 0, cuda:1".into(), 10, 0)]);
    }
}
