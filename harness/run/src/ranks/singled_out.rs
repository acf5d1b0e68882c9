//! The ranks that the script's tests set apart, going by the numbers that those which ran had there.

use std::collections::{BTreeMap, BTreeSet};

use super::{Layout, Rank};
use crate::journal::{Guesses, Journal};

#[derive(Debug, Default)]
pub struct Sorting {
    /// By rank, the first for which all tests go the same way. Empty if no test sorts them.
    pub sorts: Vec<Rank>,
    /// The line of a test that has an outcome which no rank that ran has, or else of any that sorts them.
    pub site: Option<String>,
    /// The keys of the tests whose operands are understood.
    pub explained: BTreeSet<String>,
}

pub fn of(journal: &Journal, layout: &Layout) -> Sorting {
    let mut tests: BTreeMap<&String, Vec<(Rank, &Guesses)>> = BTreeMap::new();
    for (rank, entry) in journal.ranks() {
        entry.figures().singled_out.iter().for_each(|test| tests.entry(&test.key).or_default().push((rank, test)));
    }
    let (mut sorting, mut columns) = (Sorting::default(), Vec::new());
    // Half of all numbers are 0 or 1.
    for witnesses in tests.values().filter(|all| all.len() > 1 || (all[0].0 > 1 && all[0].1.is_users)) {
        let (_, test) = witnesses[witnesses.len() - 1];
        let is_agreed = |guess: &String| witnesses.iter().all(|(_, other)| other.guesses.contains_key(guess));
        let Some((_, sorts)) = test.guesses.iter().filter(|(guess, _)| is_agreed(guess)).min_by_key(|it| it.0.len())
        else {
            continue;
        };
        sorting.explained.insert(test.key.clone());
        let had: BTreeSet<_> = layout.ranks.iter().filter_map(|&rank| sorts.get(rank as usize)).collect();
        let is_missed = sorts.iter().any(|sort| !had.contains(sort));
        // A library's tests of who logs would only add ranks that combine outcomes which have been seen.
        if is_missed || (test.is_users && !sorts.is_empty()) {
            columns.push(sorts);
            sorting.site = sorting.site.filter(|_| !is_missed).or(Some(test.site.clone()));
        }
    }
    let mut firsts: BTreeMap<Vec<Rank>, Rank> = BTreeMap::new();
    for rank in (0..layout.world()).filter(|_| !columns.is_empty()) {
        let outcomes = columns.iter().map(|sorts| sorts[rank as usize]).collect();
        sorting.sorts.push(*firsts.entry(outcomes).or_insert(rank));
    }
    sorting
}

impl Sorting {
    /// One of each sort of which none ran.
    pub fn missed(&self, layout: &Layout) -> Vec<Rank> {
        let had: BTreeSet<_> = layout.ranks.iter().filter_map(|&rank| self.sorts.get(rank as usize)).collect();
        Vec::from_iter(BTreeSet::from_iter(self.sorts.iter().filter(|sort| !had.contains(sort)).copied()))
    }
}
