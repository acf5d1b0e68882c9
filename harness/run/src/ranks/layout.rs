//! How a job's ranks lie on its machines, and which rank that ran stands for each that did not.

use std::collections::BTreeSet;

use memspec_core::words::counted;
use serde::Serialize;

use super::Rank;

/// The most cards that a machine has, and the most that it is taken to have where nothing says.
const MOST_CARDS: u64 = 16;
const USUAL_CARDS: u64 = 8;
const MOST_RANKS: u64 = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Layout {
    pub machines: u64,
    /// The ranks of each machine.
    pub each: u64,
    /// The cards of each machine.
    pub cards: u64,
    /// Those that run.
    pub ranks: BTreeSet<Rank>,
    /// The ranks of one pipeline, which are evenly spaced.
    #[serde(skip)]
    pub stages: Vec<Rank>,
    /// By rank, the first for which the script's tests of its rank go the same way.
    #[serde(skip)]
    pub sorts: Vec<Rank>,
}

impl Layout {
    /// From the fewest and most machines and the ranks of each, where a launcher says them, and from `--gpus`.
    pub fn of(machines: Option<(u64, u64)>, each: Option<u64>, gpus: Option<u64>) -> Result<Self, String> {
        let (fewest, most) = machines.unwrap_or((1, u64::MAX));
        if fewest > most {
            return Err(format!("the launcher asks for at least {fewest} machines, but at most {most}"));
        }
        let machines = match (gpus, each) {
            (Some(gpus), Some(each)) => (gpus / each.max(1)).clamp(fewest, most),
            (Some(gpus), None) => (gpus / Self::cards_for(gpus)).clamp(fewest, most),
            (None, _) => most,
        };
        let cards = gpus.map_or(each.unwrap_or(1), |gpus| gpus / machines.max(1));
        let each = each.unwrap_or(cards);
        let started = format!(
            "the launcher starts {} on each of {}",
            counted(each as usize, "rank"),
            counted(machines as usize, "machine")
        );
        match gpus {
            _ if !(1..=MOST_RANKS).contains(&machines.saturating_mul(each))
                && gpus.is_none_or(|gpus| gpus >= machines) =>
            {
                Err(format!("{started}, and a job has from 1 to {MOST_RANKS} ranks"))
            }
            Some(gpus) if cards == 0 || cards * machines != gpus || cards > MOST_CARDS.max(each) => Err(format!(
                "{started}, which does not agree with --gpus {gpus}; leave that out, or change the launcher's --nnodes"
            )),
            _ => Ok(Self { machines, each, cards, ..Self::default() }),
        }
    }

    /// The cards of each machine of a job with so many, where no launcher says.
    pub fn cards_for(gpus: u64) -> u64 {
        if gpus <= MOST_CARDS { gpus } else { USUAL_CARDS }
    }

    pub fn world(&self) -> u64 {
        self.machines * self.each
    }

    /// Ranks of one class are expected to be alike: the same stage and sort, and both or neither leading a machine.
    pub fn class(&self, rank: Rank) -> (u64, Option<&Rank>, bool) {
        let stage = match self.stages[..] {
            [first, second, ..] => rank / first.abs_diff(second) % self.stages.len() as u64,
            _ => 0,
        };
        (stage, self.sorts.get(rank as usize), rank.is_multiple_of(self.each))
    }

    /// The most alike of the ranks that run, and of those the nearest before it.
    pub fn representative(&self, rank: Rank) -> Rank {
        let (stage, sort, leads) = self.class(rank);
        let unlikeness = |&other: &Rank| {
            let class = self.class(other);
            let differences = (class.0 != stage, class.1 != sort, class.2 != leads);
            (other != rank, differences, other == 0, other > rank, other.abs_diff(rank))
        };
        self.ranks.iter().copied().min_by_key(unlikeness).unwrap_or(rank)
    }

    pub fn stood_for_by(&self, rank: Rank) -> Vec<Rank> {
        (0..self.world()).filter(|&other| self.representative(other) == rank).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(machines: Option<(u64, u64)>, each: Option<u64>, gpus: Option<u64>) -> Option<[u64; 3]> {
        Layout::of(machines, each, gpus).ok().map(|layout| [layout.machines, layout.each, layout.cards])
    }

    #[test]
    fn the_launcher_and_the_count_of_cards_fill_each_others_gaps() {
        assert_eq!(shape(Some((64, 64)), Some(8), None), Some([64, 8, 8]));
        assert_eq!(shape(Some((1, 64)), Some(8), Some(32)), Some([4, 8, 8]));
        assert_eq!(shape(Some((2, 2)), None, Some(8)), Some([2, 4, 4]));
        assert_eq!(shape(Some((1, 1)), Some(2), Some(4)), Some([1, 2, 4]));
        assert_eq!(shape(None, None, Some(64)), Some([8, 8, 8]));
    }

    #[test]
    fn a_count_of_cards_that_contradicts_the_launcher_is_refused() {
        assert_eq!(shape(Some((1, 1)), Some(8), Some(512)), None);
        assert_eq!(shape(Some((64, 64)), Some(8), Some(8)), None);
        assert_eq!(shape(Some((3, 3)), Some(2), Some(8)), None);
        assert_eq!(shape(Some((1, 1)), Some(0), None), None);
    }

    #[test]
    fn an_empty_range_of_machines_is_refused() {
        assert_eq!([Some(8), None].map(|gpus| shape(Some((4, 2)), Some(2), gpus)), [None, None]);
    }

    #[test]
    fn a_rank_is_stood_for_by_its_own_stage_and_by_the_first_only_if_it_leads_a_machine() {
        let mut layout = Layout { ranks: [0, 1, 15].into(), ..Layout::of(Some((2, 2)), Some(8), None).unwrap() };
        assert_eq!([0, 1, 15].map(|rank| layout.stood_for_by(rank).len()), [2, 13, 1]);
        (layout.ranks, layout.stages) = ([0, 3, 4, 7, 8, 11, 12, 15].into(), vec![0, 4, 8, 12]);
        assert_eq!([1, 5, 9, 13].map(|rank| layout.representative(rank)), [3, 4, 11, 12]);
    }
}
