//! What a run's skipped rounds leave in doubt, and whether running them all would be cheap.

use std::mem;

use memspec_core::units::{grouped, human};

use crate::journal::{Card, Doubt, Figures, Kind, Steering};

/// About a minute, in the probe's units of work.
const CHEAP: u64 = 3_000_000;
/// Blocks of many sizes leave gaps that a few rounds do not show. They are allowed one part in this many of the peak.
const GAPS: u64 = 4;
/// Expandable segments leave next to none.
const GAPS_IF_EXPANDABLE: u64 = 20;
/// What follows a loop may take this many times a size that has risen in it.
const MULTIPLES: u64 = 4;
pub const SETTLED_BY: &str = "--whole runs every round, and --steps N speaks only of the first";

impl Doubt {
    /// Whether both are of one kind and line, whatever their figures.
    pub fn is_like(&self, other: &Self) -> bool {
        self.site == other.site && mem::discriminant(&self.kind) == mem::discriminant(&other.kind)
    }

    /// Why the verdict is unknown, unless the user's word has settled it.
    pub fn reason(&self, figures: &Figures, steering: &Steering) -> Option<String> {
        let site = &self.site;
        let what = match self.kind {
            Kind::Tail { longest, declared, standing } => {
                let most = used(figures).map(|card| longest_to_fit(card, longest, standing)).min()?;
                let seen = format!("the longest that was read, {}, was seen only once", grouped(longest));
                let advice = match declared {
                    Some(declared) if declared <= most => return None,
                    Some(_) => format!("; {SETTLED_BY}"),
                    None => steering.advice(site, "LENGTH", "to declare the greatest"),
                };
                let most = grouped(most);
                return Some(format!(
                    "not all the data at {site} could be read, and {seen}; it fits with lengths up to {most}{advice}"
                ));
            }
            Kind::Behind => format!("a number at {site} could not be moved on with the rounds that were skipped"),
            Kind::Rising { more } if used(figures).all(|card| more * MULTIPLES <= card.headroom()) => return None,
            Kind::Rising { .. } => {
                format!("the loop at {site} takes more and more, and its skipped rounds could not be foreseen")
            }
            Kind::Varying => format!("the rounds of the loop at {site} differ in size, and show no greatest"),
            Kind::Gathering => format!("{site} keeps something of each round, which the skipped ones did not add to"),
            Kind::Unended => format!("only an exception ends the loop at {site}, so what follows it was not run"),
            Kind::Unwatched => format!("the test at {site} is compiled, so it could turn unseen in a skipped round"),
        };
        Some(format!("{what}; {SETTLED_BY}"))
    }
}

/// What a round takes is allowed to grow with the square of a length, as attention does.
fn longest_to_fit(card: &Card, longest: u64, standing: u64) -> u64 {
    let room = (card.room() - card.room() / (GAPS + 1)).saturating_sub(standing);
    let share = room as f64 / card.stats.peak_allocated.saturating_sub(standing).max(1) as f64;
    (longest as f64 * share.sqrt().max(1.0)) as u64
}

fn used(figures: &Figures) -> impl Iterator<Item = &Card> {
    figures.cards.iter().filter(|card| card.is_used())
}

impl Figures {
    /// The least capacity that leaves room for the gaps of the skipped rounds.
    pub fn with_gaps(&self, card: &Card) -> u64 {
        let is_expandable = self.alloc_conf.replace(' ', "").contains("expandable_segments:True");
        let peak = if self.loops.is_varied { card.stats.peak_allocated } else { 0 };
        peak + peak / if is_expandable { GAPS_IF_EXPANDABLE } else { GAPS }
    }

    /// Why those gaps make the verdict unknown, if they do.
    pub fn lacks_room_for_gaps(&self) -> Option<String> {
        let card = used(self).find(|card| self.with_gaps(card) > card.room())?;
        let left = human(card.room().saturating_sub(card.stats.peak_allocated));
        Some(format!(
            "its rounds differ in size, and the gaps that the skipped ones leave could take the {left} that is left; \
             --whole runs every round, and --alloc-conf expandable_segments:True leaves fewer gaps"
        ))
    }

    /// With what the skipped rounds would have kept.
    pub fn standing(&self) -> u64 {
        self.loops.standing + used(self).flat_map(|card| &card.growth).map(|growth| growth.unmeasured).sum::<u64>()
    }

    /// Whether the peak could rise to this, on whichever card the rise fell.
    pub fn has_room_for(&self, peak: u64) -> bool {
        let more = peak.saturating_sub(used(self).map(|card| card.stats.peak_allocated).sum());
        used(self).all(|card| more <= card.headroom())
    }

    /// A leak ends the run once it has filled the card.
    pub fn is_cheap_whole(&self) -> bool {
        let share = |card: &Card| card.growth.as_ref().map_or(1.0, |it| card.room() as f64 / it.unmeasured as f64);
        self.loops.work.is_some_and(|work| work as f64 * used(self).map(share).fold(1.0, f64::min) <= CHEAP as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::Loops;

    fn peaking_at(peak: u64) -> Figures {
        let mut card = Card { capacity: 1000, ..Card::default() };
        (card.stats.peak_allocated, card.stats.peak_reserved) = (peak, peak);
        Figures { cards: vec![card], ..Figures::default() }
    }

    #[test]
    fn an_open_tail_fits_up_to_the_length_whose_square_has_room() {
        // Of the 800 that leave room for gaps, 700 are for the round, which takes 28 at a length of 10.
        let reason = |declared| {
            let doubt = Doubt { site: "a.py:3".into(), kind: Kind::Tail { longest: 10, declared, standing: 100 } };
            doubt.reason(&peaking_at(128), &Steering::default())
        };
        assert!(reason(None).unwrap().contains("up to 50; to declare the greatest, add --assume 'a.py:3=LENGTH'"));
        assert_eq!([50, 51].map(|length| reason(Some(length)).is_some()), [false, true]);
    }

    #[test]
    fn a_rising_size_needs_room_for_four_times_what_it_could_add() {
        let doubt = |more| Doubt { site: "a.py:3".into(), kind: Kind::Rising { more } };
        let stands = |more| doubt(more).reason(&peaking_at(200), &Steering::default()).is_some();
        assert_eq!([200, 201].map(stands), [false, true]);
    }

    #[test]
    fn a_higher_peak_must_have_room_on_each_card() {
        let mut two = peaking_at(200);
        two.cards.extend(peaking_at(900).cards);
        assert_eq!([1000, 1001].map(|peak| peaking_at(200).has_room_for(peak)), [true, false]);
        assert_eq!([1200, 1201].map(|peak| two.has_room_for(peak)), [true, false]);
    }

    #[test]
    fn varied_rounds_need_a_quarter_more_unless_segments_expand() {
        let lacks = |peak, is_varied, conf: &str| {
            let loops = Loops { is_varied, ..Loops::default() };
            Figures { loops, alloc_conf: conf.into(), ..peaking_at(peak) }.lacks_room_for_gaps().is_some()
        };
        assert_eq!([lacks(800, true, ""), lacks(804, true, ""), lacks(999, false, "")], [false, true, false]);
        assert!(!lacks(950, true, "expandable_segments:True"));
    }
}
