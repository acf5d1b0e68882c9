//! Compares two memory reports of one case.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    str::FromStr,
};

use super::{Memory, file::MemoryStep};
use crate::{
    fact::{Figures, Type},
    report::{Change, ChangeKind, Delta, Parting},
    units::parse_integer,
};

/// How much any one figure may grow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tolerance {
    Percent(f64),
    Bytes(u64),
}

impl FromStr for Tolerance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.trim().strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|percent| (0.0..f64::INFINITY).contains(percent)).map(Self::Percent)
            }
            None => parse_integer(text)?.try_into().ok().map(Self::Bytes),
        };
        parsed.ok_or_else(|| "expected a percentage such as 2% or a size such as 10MiB".into())
    }
}

impl Tolerance {
    fn allows(self, delta: &Delta) -> bool {
        let growth = delta.after.saturating_sub(delta.before);
        match self {
            _ if delta.fact.value_type() != Type::Bytes => true,
            Self::Percent(percent) => growth as f64 * 100.0 <= percent * delta.before as f64,
            Self::Bytes(bytes) => growth <= bytes,
        }
    }
}

/// `None` if they are the same. With no tolerance no change is tolerated; with any, a case may come or go.
pub fn compare(key: &str, old: Option<&Memory>, new: Option<&Memory>, tolerance: Option<Tolerance>) -> Option<Change> {
    let none = Figures::new();
    let peaks = deltas(old.map_or(&none, |old| &old.peaks), new.map_or(&none, |new| &new.peaks));
    let (name, kind, parting, tolerated) = match (old, new) {
        (None, None) => return None,
        (None, Some(new)) => (&new.name, ChangeKind::New, None, tolerance.is_some()),
        (Some(old), None) => (&old.name, ChangeKind::Removed, None, tolerance.is_some()),
        (Some(old), Some(new)) if old == new => return None,
        (Some(old), Some(new)) => {
            let within = |tolerance: Tolerance| {
                peaks.iter().copied().chain(step_deltas(old, new)).all(|delta| tolerance.allows(&delta))
            };
            (&new.name, ChangeKind::Changed, parting(&old.steps, &new.steps), tolerance.is_some_and(within))
        }
    };
    Some(Change { key: key.into(), name: name.clone(), kind, peaks, parting, tolerated })
}

fn deltas(old: &Figures, new: &Figures) -> Vec<Delta> {
    let facts: BTreeSet<_> = old.keys().chain(new.keys()).copied().collect();
    let figure = |figures: &Figures, fact| figures.get(&fact).copied().unwrap_or(0);
    let deltas = facts.into_iter().map(|fact| Delta { fact, before: figure(old, fact), after: figure(new, fact) });
    deltas.filter(|delta| delta.before != delta.after).collect()
}

fn parting(old: &[MemoryStep], new: &[MemoryStep]) -> Option<Parting> {
    let index = (0..old.len().max(new.len())).find(|&index| old.get(index) != new.get(index))?;
    let (old, new) = (old.get(index), new.get(index));
    let same_step = old.zip(new).filter(|(old, new)| old.step == new.step);
    Some(Parting {
        step: index + 1,
        before: old.map(|old| old.step.clone()),
        after: new.map(|new| new.step.clone()),
        deltas: same_step.map(|(old, new)| deltas(&old.figures, &new.figures)).unwrap_or_default(),
    })
}

/// Pairs the nth step of each title with its like, so that an added step does not shift the rest.
fn step_deltas(old: &Memory, new: &Memory) -> impl Iterator<Item = Delta> {
    let mut by_title: HashMap<_, VecDeque<_>> = HashMap::new();
    old.steps.iter().for_each(|step| by_title.entry(step.step.as_str()).or_default().push_back(&step.figures));
    let pairs = new
        .steps
        .iter()
        .filter_map(move |step| Some((by_title.get_mut(step.step.as_str())?.pop_front()?, &step.figures)));
    pairs.flat_map(|(old, new)| deltas(old, new))
}
