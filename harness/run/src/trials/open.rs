//! The tests that could go otherwise in a real run, and the outcomes of theirs that no trial has had.

use std::collections::{BTreeMap, BTreeSet};

use super::{planner::Way, trial::Trial};
use crate::journal::Test;

/// By key.
pub struct Open {
    /// Those of made-up values, even after `float` or a file: their operands differ between trials.
    of_values: BTreeSet<String>,
}

impl Open {
    pub fn of(trials: &[Trial]) -> Self {
        let mut natural: BTreeMap<&String, Vec<&Test>> = BTreeMap::new();
        for trial in trials.iter().filter(|trial| trial.plan.flipped.is_empty()) {
            trial.steering().tests.iter().for_each(|test| natural.entry(&test.key).or_default().push(test));
        }
        let has_ways = trials.len() > 1 && trials[0].has_read();
        let is_of_values = |test: &&Test| match natural.get(&test.key).map_or(&[][..], Vec::as_slice) {
            _ if test.is_made_up => true,
            _ if test.after.is_none() => false,
            // There is nothing to compare it with.
            [] | [_] => has_ways && test.is_users && test.has_floats,
            [one, others @ ..] => others.iter().any(|other| one.differs_from(other)),
        };
        let tests = trials.iter().flat_map(|trial| &trial.steering().tests);
        Self { of_values: tests.filter(is_of_values).map(|test| test.key.clone()).collect() }
    }

    pub fn is_of_values(&self, test: &Test) -> bool {
        self.of_values.contains(&test.key)
    }

    /// One that skipping left open, and whose outcomes both do something. A lookup's only take more or less.
    pub fn is_users_branch(&self, test: &Test) -> bool {
        test.is_users && test.is_open && test.worth_forcing.len() == 2 && !self.is_of_values(test)
    }

    /// Those of the trials that were judged, each with the place of its trial.
    pub fn tests<'a>(&self, trials: &'a [Trial]) -> impl Iterator<Item = (usize, &'a Test)> {
        all_tests(trials).filter(|(_, test)| test.is_open || test.is_users_gate() || self.is_of_values(test))
    }

    /// The test whose last outcome is taken to have made a trial fail.
    pub fn culprit<'a>(&self, trial: &'a Trial) -> Option<&'a Test> {
        let tests = &trial.steering().tests;
        let flipped = tests.iter().rfind(|test| trial.plan.flipped.contains(&test.key));
        let check = tests.iter().rfind(|test| self.is_of_values(test)).filter(|_| trial.steering().is_deliberate);
        flipped.or(check).filter(|_| trial.has_failed)
    }

    /// The outcomes that a test has never had, or has had too seldom to be met with all else that the script does.
    ///
    /// The user's tests of values must also keep the one that they began with, as "the best so far" does not.
    /// A gate of chance must keep each.
    pub fn untried<'a>(&self, trials: &'a [Trial]) -> Vec<(usize, &'a Test, bool)> {
        let (mut seen, mut kept) = (BTreeSet::new(), BTreeSet::new());
        let fatal = BTreeSet::from_iter(trials.iter().filter_map(|it| self.culprit(it)).map(|it| (it.name(), it.last)));
        let forced = trials.iter().flat_map(|trial| &trial.steering().tests).filter(|test| test.has_lasted);
        let lasted = BTreeSet::from_iter(forced.filter(|test| !test.is_users).map(|test| (&test.key, test.last)));
        // What lies behind a gate of chance may draw a size, or test the clock, so the gate is opened where those are high.
        let is_of_clock = |test: &Test| test.is_users && test.may_read_clock() && self.is_of_values(test);
        let has_draws = trials.iter().any(Trial::has_draws);
        let has_extremes = has_draws || all_tests(trials).any(|(_, test)| is_of_clock(test));
        // The clock is a gate too, for a draw that it could bring into any round.
        let times_draws = |test: &Test| has_draws && is_of_clock(test);
        let is_high = |place: usize| trials[place].plan.way == Way::High && has_extremes;
        let is_gate = |test: &Test| test.is_users_gate() || self.is_users_branch(test) || times_draws(test);
        let gates = all_tests(trials).filter(|&(place, test)| is_high(place) && is_gate(test));
        let gates = BTreeSet::from_iter(gates.map(|(_, test)| &test.key));
        let counts = |&(place, test): &(usize, &Test)| is_high(place) || !gates.contains(&test.key);
        for (place, test) in all_tests(trials).filter(counts) {
            let usual = test.outcomes.iter().filter(|&&outcome| outcome == test.usual || !test.is_erratic);
            seen.extend(usual.map(|&outcome| (&test.key, outcome)));
            let only = Some(test.last).filter(|_| test.outcomes.len() == 1);
            let held = trials[place].plan.forced.get(&test.key).copied().or(only).map(|outcome| (&test.key, outcome));
            seen.extend(held);
            kept.extend(held);
        }
        let mut keys = BTreeSet::new();
        let wanted =
            self.tests(trials).filter(counts).filter(|(_, test)| keys.insert(&test.key)).filter_map(|(place, test)| {
                let first = *test.outcomes.first()?;
                let had = |must_be_kept: bool| if test.is_users && must_be_kept { &kept } else { &seen };
                let is_gate = test.is_gate || times_draws(test);
                let needs = [(!first, had(is_gate)), (first, had(is_gate || self.is_of_values(test)))];
                let is_wanted = |(it, had): &(bool, &BTreeSet<_>)| {
                    let is_tried = had.contains(&(&test.key, *it)) || lasted.contains(&(&test.key, *it));
                    test.worth_forcing.contains(it) && !is_tried && !fatal.contains(&(test.name(), *it))
                };
                Some((place, test, needs.into_iter().find(is_wanted)?.0))
            });
        wanted.collect()
    }

    /// A test that skipped rounds left open, with an outcome that no run has got past.
    pub fn unforceable<'a>(&self, trials: &'a [Trial]) -> Option<&'a Test> {
        let has_had = |test: &Test| {
            all_tests(trials).any(|(_, other)| other.key == test.key && other.outcomes.contains(&test.last))
        };
        let failed = trials.iter().filter(|trial| !trial.steering().is_deliberate);
        failed.filter_map(|trial| self.culprit(trial)).find(|test| !(self.is_of_values(test) || has_had(test)))
    }
}

fn all_tests(trials: &[Trial]) -> impl Iterator<Item = (usize, &Test)> {
    let judged = trials.iter().enumerate().filter(|(_, trial)| trial.is_judged());
    judged.flat_map(|(place, trial)| trial.steering().tests.iter().map(move |test| (place, test)))
}
