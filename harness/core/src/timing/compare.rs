//! Compares two timing reports.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Result, ensure};

use super::{Timing, Timings};
use crate::report::{Diff, TimingChange, Unseen, markdown::code};

/// Runs differ in ways that no interval within one run shows, such as the layout of memory and the other loads on a
/// shared machine. So a change counts only if the intervals are this far apart.
const MARGIN: f64 = 1.2;
const MAX_RENAMES_NAMED: usize = 10;

type Likeness = fn(&Timing) -> Option<(&str, &str)>;

/// What a case may keep from one run to the next, the surest sign first.
const LIKENESSES: [Likeness; 4] = [
    |case| Some((&case.key, &case.name)),
    |case| Some((case.steps.as_ref()?, &case.name)),
    |case| Some((case.steps.as_ref()?, "")),
    |case| Some(("", &case.name)),
];

impl Timings {
    /// Fails unless the two timed the same thing in the same way.
    pub fn require_alike(&self, newer: &Self) -> Result<()> {
        let (old, new) = (self.method(), newer.method());
        ensure!(old == new, "timings of {old} cannot be compared with timings of {new}");
        Ok(())
    }

    fn method(&self) -> String {
        let Some(subject) = &self.subject else { return "benchmarks that are not cases".into() };
        let details = [
            subject.setup.device.as_ref().map(|device| format!(" on {}", code(device, 80))),
            subject.round_trips.then(|| " by round trips".into()),
            subject.debug_build.then(|| " with a debug build of memspec".into()),
        ];
        code(&subject.target, 80) + &String::from_iter(details.into_iter().flatten())
    }

    /// The benchmarks in both that moved by more than the noise, the greatest slowdown first.
    pub fn changes_to(&self, newer: &Self) -> Vec<TimingChange> {
        changes(&self.pair_with(newer).0)
    }

    /// What moved, and what could not be compared.
    pub fn diff_to(&self, newer: &Self) -> Result<Diff> {
        self.require_alike(newer)?;
        let (pairs, removed, added) = self.pair_with(newer);
        let timings = changes(&pairs);
        let unseen = |case: &Timing, reason: &str| Unseen {
            key: case.key.clone(),
            name: Some(case.name.clone()),
            reason: reason.into(),
            tolerated: true,
        };
        let gone = |case: &&Timing| match newer.scope.covers(&case.key) {
            true => unseen(case, "removed"),
            false => unseen(case, "left out of the later run"),
        };
        let new = |case: &&Timing| match self.scope.covers(&case.key) {
            true => unseen(case, "new, or not timed before"),
            false => unseen(case, "left out of the earlier run"),
        };
        let mut untimed = newer.untimed.clone();
        untimed.extend(removed.iter().map(gone).chain(added.iter().map(new)));

        let mut notes = Vec::from_iter(renames(&pairs));
        if !timings.is_empty() {
            notes.extend(self.circumstances(newer));
        }
        Ok(Diff { steady: pairs.len() - timings.len(), timings, untimed, notes, ..Diff::default() }.sorted())
    }

    /// The pairs, and those that only the earlier and only the later run has.
    fn pair_with<'a>(&'a self, newer: &'a Self) -> (Vec<(&'a Timing, &'a Timing)>, Vec<&'a Timing>, Vec<&'a Timing>) {
        let untimed: HashSet<_> =
            newer.untimed.iter().filter_map(|case| Some((&case.key, case.name.as_ref()?))).collect();
        let still_timed = self.timings.iter().filter(|case| !untimed.contains(&(&case.key, &case.name)));
        let (mut removed, mut added) = (Vec::from_iter(still_timed.map(Some)), Vec::from_iter(&newer.timings));
        let mut pairs = Vec::new();
        for (rank, likeness) in LIKENESSES.into_iter().enumerate() {
            // A case that was merely left out of a run has not been renamed.
            let may_pair = |case: &Timing, other: &Self| rank == 0 || other.scope.covers(&case.key);
            let mut waiting: HashMap<_, VecDeque<_>> = HashMap::new();
            for (index, old) in removed.iter().enumerate() {
                if let Some(sign) = old.filter(|old| may_pair(old, newer)).and_then(likeness) {
                    waiting.entry(sign).or_default().push_back(index);
                }
            }
            added.retain(|&new| {
                let sign = likeness(new).filter(|_| may_pair(new, self));
                let old = sign.and_then(|sign| removed[waiting.get_mut(&sign)?.pop_front()?].take());
                pairs.extend(old.map(|old| (old, new)));
                old.is_none()
            });
        }
        (pairs, removed.into_iter().flatten().collect(), added)
    }

    /// What could explain a change, besides the code.
    fn circumstances(&self, newer: &Self) -> impl Iterator<Item = String> {
        let [old, new] = [self, newer].map(|run| run.subject.as_ref()?.setup.version.as_ref());
        let release = old.zip(new).filter(|(old, new)| old != new);
        let release =
            release.map(|(old, new)| format!("The library went from {} to {}.", code(old, 80), code(new, 80)));
        let hardware = self.hardware != newer.hardware;
        release.into_iter().chain(hardware.then(|| "The timings come from different hardware.".into()))
    }
}

fn changes(pairs: &[(&Timing, &Timing)]) -> Vec<TimingChange> {
    let moved = pairs.iter().filter(|(old, new)| new.low > old.high * MARGIN || old.low > new.high * MARGIN);
    let mut changes = Vec::from_iter(moved.map(|(old, new)| TimingChange {
        name: new.name.clone(),
        key: new.key.clone(),
        before: old.ratio,
        after: new.ratio,
        edited: old.steps != new.steps,
        target: None,
    }));
    changes.sort_by(|a, b| (b.after / b.before).total_cmp(&(a.after / a.before)));
    changes
}

fn renames(pairs: &[(&Timing, &Timing)]) -> Option<String> {
    let title = |case: &Timing| format!("{} ({})", code(&case.name, 60), code(&case.key, 100));
    let renamed = Vec::from_iter(pairs.iter().filter(|(old, new)| (&old.key, &old.name) != (&new.key, &new.name)));
    let named =
        renamed.iter().take(MAX_RENAMES_NAMED).map(|(old, new)| format!("{} is now {}", title(old), title(new)));
    let rest = (renamed.len() > MAX_RENAMES_NAMED).then(|| format!("and {} more", renamed.len() - MAX_RENAMES_NAMED));
    let list = Vec::from_iter(named.chain(rest)).join("; ");
    (!renamed.is_empty()).then(|| format!("Renamed, and compared with their earlier times: {list}."))
}
