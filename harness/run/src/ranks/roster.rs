//! Which of a job's ranks are run. A launch teaches it more, and the job is then launched again.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use memspec_core::{case::Ranks, words::ranges};
use serde::Deserialize;

use super::{Layout, Rank, shared_cards::SharedCards};

/// A job of no more ranks is always run whole.
const FEW: u64 = 4;
/// A rank that is run for comparison alone is left out if its peers would make more than this many.
pub const SAMPLE: usize = 8;
/// No more are run unless the user names them, since each takes as much of the host as a script does.
pub const MOST: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Roster {
    chosen: Option<Ranks>,
    /// Those that are run for their own sake, besides the first.
    required: BTreeSet<Rank>,
    /// By rank, those without which it cannot run.
    peers: BTreeMap<Rank, BTreeSet<Rank>>,
    /// How many cards a launcher has asked for.
    pub cards: Option<u64>,
    pub start: Start,
    pub shared_cards: SharedCards,
    /// Why it last got more ranks.
    pub because: Option<String>,
}

/// How the command is started. One that is given several cards and uses a single one may be waiting for a launcher.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Start {
    /// As it was typed.
    #[default]
    Untried,
    /// As rank 0 alone, by this Python, to see whether it joins a job.
    Scouting(PathBuf),
    /// Once for each card, by this Python.
    ForEachCard(PathBuf),
    /// As it was typed, since it joins none.
    Alone,
}

/// Why a rank wishes that others were run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It needs their values.
    Peers,
    /// They are the stages of its pipeline.
    Stages,
    /// They may differ.
    Others,
}

impl Roster {
    pub fn new(chosen: Option<Ranks>) -> Self {
        Self { chosen, ..Self::default() }
    }

    /// The first rank is special to most scripts, the last has the odd shard, and the second is like any other.
    pub fn ranks(&self, world: u64) -> BTreeSet<Rank> {
        if let Start::Scouting(_) = self.start {
            return [0].into();
        }
        if world <= FEW || (world <= SAMPLE as u64 && !self.peers.is_empty()) {
            return (0..world).collect();
        }
        let (mut ranks, mut sample) = (self.needed(world), self.with_peers([0].into_iter()));
        for other in [world - 1, 1] {
            let more = self.with_peers([other].into_iter());
            if more.difference(&ranks).count() <= 1 || more.union(&sample).count() <= SAMPLE {
                ranks.extend(&more);
                sample.extend(more);
            }
        }
        ranks
    }

    fn needed(&self, world: u64) -> BTreeSet<Rank> {
        self.with_peers(self.chosen(world).chain(self.required.iter().copied()).chain([0]))
    }

    /// Grants a wish if there is room. That may be by leaving out the rank itself, if it was only a sample.
    pub fn grant(&mut self, rank: Rank, wished: &[Rank], reason: Reason, world: u64) -> bool {
        let mut next = self.clone();
        let wished = wished.iter().filter(|&&other| other < world);
        match reason {
            Reason::Peers | Reason::Stages => next.peers.entry(rank).or_default().extend(wished.clone()),
            Reason::Others => next.required.extend(wished.clone()),
        }
        let has_room = wished.count() <= MOST && next.needed(world).len() <= MOST + self.chosen(world).count();
        if has_room {
            *self = next;
        }
        has_room
    }

    /// With these ranks too, which the test at `site` singles out, if there is room.
    pub fn singling_out(&self, ranks: &[Rank], site: &str, world: u64) -> Option<Self> {
        let mut next = Self { because: Some(format!("since the test at {site} singles some out")), ..self.clone() };
        next.grant(0, ranks, Reason::Others, world).then_some(next)
    }

    /// A job is given less room only once.
    pub fn with_shared_cards(&self, shared_cards: SharedCards) -> Option<Self> {
        self.shared_cards.is_empty().then(|| Self { shared_cards, ..self.clone() })
    }

    /// How it differs from the one `before`, with which the job had this layout.
    pub fn news(&self, before: &Self, layout: Option<&Layout>) -> String {
        match (layout, self.cards) {
            _ if self.shared_cards != before.shared_cards => "with less room on the cards that ranks share".into(),
            _ if self.start != before.start => "once for each card, since the command expects a launcher".into(),
            (Some(layout), _) => {
                let because = self.because.as_ref().map(|why| format!(", {why}")).unwrap_or_default();
                format!("with the ranks {}{because}", ranges(&Vec::from_iter(self.ranks(layout.world()))))
            }
            (None, cards) => format!("with {} cards", cards.unwrap_or(1)),
        }
    }

    fn chosen(&self, world: u64) -> impl Iterator<Item = Rank> {
        (0..world).filter(|&rank| self.chosen.as_ref().is_some_and(|chosen| chosen.contains(rank)))
    }

    fn with_peers(&self, ranks: impl Iterator<Item = Rank>) -> BTreeSet<Rank> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(ranks));
        while let Some(rank) = open.pop() {
            if found.insert(rank) {
                open.extend(self.peers.get(&rank).into_iter().flatten());
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipeline(first: Rank, stages: u64) -> Vec<Rank> {
        (0..stages).map(|stage| first + stage * 512 / stages).collect()
    }

    #[test]
    fn a_large_job_is_sampled_and_a_small_one_is_run_whole() {
        assert_eq!(Roster::default().ranks(512), [0, 1, 511].into());
        assert_eq!(Roster::default().ranks(4), [0, 1, 2, 3].into());
        assert_eq!(Roster::new(Some("5, 7-8, 900".parse().unwrap())).ranks(512), [0, 1, 5, 7, 8, 511].into());
        assert_eq!(Roster::new(Some("8-15".parse().unwrap())).ranks(64), (8..16).chain([0, 1, 63]).collect());
        assert_eq!(Roster::new(Some("all".parse().unwrap())).ranks(40).len(), 40);
    }

    #[test]
    fn a_sample_is_kept_only_while_its_pipeline_fits_beside_the_first() {
        let mut roster = Roster::default();
        for (rank, first) in [(0, 0), (1, 1), (511, 127)] {
            assert!(roster.grant(rank, &pipeline(first, 4), Reason::Stages, 512));
        }
        assert_eq!(roster.ranks(512), [0, 127, 128, 255, 256, 383, 384, 511].into());
    }

    #[test]
    fn a_wish_for_too_many_changes_nothing() {
        let mut roster = Roster::default();
        assert!(!roster.grant(0, &pipeline(0, 32), Reason::Stages, 512));
        assert!(!roster.grant(511, &pipeline(7, 64), Reason::Others, 512));
        assert_eq!(roster, Roster::default());
    }
}
