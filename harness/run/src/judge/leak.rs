//! Memory that grows with every step, and what it would come to in the steps that were skipped.

use memspec_core::units::{grouped, human};
use serde::Serialize;

use super::Verdict;
use crate::journal::{Card, Growth};

/// A training of unknown length is taken to end within this many steps.
const LONGEST_TRAINING: u64 = 10_000_000;

impl Growth {
    /// Blocks of one size can leave a third of their segments empty.
    fn with_gaps(&self) -> u64 {
        let most = self.unmeasured.saturating_add(self.leeway);
        most.saturating_add(most / 2)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Leak {
    pub bytes: u64,
    /// `step`, or `batch` in a pass that does not train.
    pub per: String,
    /// The line that allocates what is kept.
    pub site: String,
    /// The step or batch at which the card would be full, at the latest.
    pub fills_at: u64,
    /// What the skipped steps would have added. The peaks of a run that fits include it.
    pub unmeasured: u64,
}

impl Leak {
    pub(crate) fn of(card: &Card) -> Option<Self> {
        let Growth { bytes, per, site, found_at, taken, unmeasured, .. } = card.growth.clone()?;
        let steps_left = card.room().saturating_sub(taken) / bytes.max(1);
        Some(Self { bytes, per, site, fills_at: found_at.saturating_add(steps_left + 1), unmeasured })
    }

    pub fn describe(&self) -> String {
        let Self { bytes, per, site, fills_at, .. } = self;
        format!(
            "{} bytes a {per}, allocated at {site}; at that rate the card fills near {per} {}",
            grouped(*bytes),
            grouped(*fills_at)
        )
    }
}

impl Card {
    pub(crate) fn room(&self) -> u64 {
        self.limit.map_or(self.capacity, |limit| limit.bytes.min(self.capacity))
    }

    /// What must be left beyond the peak for a run with its leak to be said to fit.
    pub(crate) fn leak_margin(&self) -> u64 {
        self.growth.as_ref().map_or(0, |growth| {
            let for_ever = if growth.is_endless { growth.bytes.saturating_mul(LONGEST_TRAINING) } else { 0 };
            growth.with_gaps().max(for_ever)
        })
    }

    /// Whether what the skipped steps leak would surely fill it.
    pub(crate) fn overflows(&self) -> bool {
        let sure = self.growth.as_ref().filter(|growth| !growth.is_doubtful);
        sure.is_some_and(|growth| growth.taken.saturating_add(growth.unmeasured) > self.room())
    }
}

impl Verdict {
    /// A run fits only if each card would also hold what the skipped steps leak.
    pub(crate) fn given_leaks(self, cards: &[Card]) -> Self {
        if self == Self::Fits && cards.iter().any(Card::overflows) {
            return Self::DoesNotFit;
        }
        cards.iter().fold(self, Self::given_margin)
    }

    fn given_margin(self, card: &Card) -> Self {
        let (Self::Fits, Some(growth), Some(leak)) = (&self, &card.growth, Leak::of(card)) else { return self };
        let unknown = |reason| Self::Unknown { reason, crashed: false };
        let (more, left) = (growth.unmeasured, card.headroom());
        if growth.is_endless && leak.fills_at < LONGEST_TRAINING {
            unknown(format!("memory leaks in a loop of unknown length: {}", leak.describe()))
        } else if growth.with_gaps() > left {
            let (site, more, left) = (&leak.site, human(more), human(left));
            unknown(format!("the leak at {site} could take {more} more, and {left} is left; --whole runs every step"))
        } else {
            self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaking(unmeasured: u64, is_endless: bool) -> Card {
        let growth = Growth { bytes: 10, found_at: 8, taken: 200, unmeasured, is_endless, ..Growth::default() };
        let mut card = Card { growth: Some(growth), capacity: 1000, ..Card::default() };
        card.stats.peak_reserved = 200;
        card
    }

    #[test]
    fn a_leak_fits_only_with_room_to_spare_and_an_end() {
        let verdict = |card, capacity| Verdict::Fits.given_leaks(&[Card::default(), Card { capacity, ..card }]);
        assert_eq!(verdict(leaking(533, false), 1000), Verdict::Fits);
        assert!(matches!(verdict(leaking(534, false), 1000), Verdict::Unknown { .. }));
        assert_eq!(verdict(leaking(801, false), 1000), Verdict::DoesNotFit);
        let mut uneven = leaking(500, false);
        uneven.growth.iter_mut().for_each(|growth| growth.leeway = 34);
        assert!(matches!(verdict(uneven, 1000), Verdict::Unknown { .. }));
        let mut doubtful = leaking(801, false);
        doubtful.growth.iter_mut().for_each(|growth| growth.is_doubtful = true);
        assert!(matches!(verdict(doubtful, 1000), Verdict::Unknown { .. }));
        assert!(matches!(verdict(leaking(0, true), 1000), Verdict::Unknown { .. }));
        assert_eq!(verdict(leaking(0, true), 10 * LONGEST_TRAINING + 200), Verdict::Fits);
    }

    #[test]
    fn the_card_fills_at_the_first_step_that_has_no_room() {
        assert_eq!(Leak::of(&leaking(0, false)).unwrap().fills_at, 8 + 80 + 1);
    }
}
