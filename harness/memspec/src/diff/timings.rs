//! Compares two runs' timings, each target's with its own.

use anyhow::Result;

use super::Side;
use crate::{
    report::{Diff, TimingChange, Unseen, markdown::code},
    timing::Timings,
};

/// Returns whether there were any to compare.
pub(super) fn compare(old: &Side, new: &Side, diff: &mut Diff) -> Result<bool> {
    let is_asked_for = old.is_of_timings() || new.is_of_timings();
    let pairs = new.timings.iter().filter_map(|later| Some((old.timings_of(later.target())?, later)));
    let pairs = Vec::from_iter(pairs);
    if let (true, [], [earlier, ..], [later, ..]) = (is_asked_for, &pairs[..], &old.timings[..], &new.timings[..]) {
        earlier.require_alike(later)?;
    }
    for &(earlier, later) in &pairs {
        let part = match earlier.diff_to(later) {
            // Between two folders or revisions, the memory is still worth comparing.
            Err(unlike) if !is_asked_for => Diff { notes: vec![format!("The {unlike}.")], ..Diff::default() },
            part => part?,
        };
        let target = later.target().filter(|_| !is_asked_for).map(String::from);
        let on_target = |case: Unseen| match &target {
            Some(target) => Unseen { reason: format!("on {target}: {}", case.reason), ..case },
            None => case,
        };
        diff.timings.extend(part.timings.into_iter().map(|change| TimingChange { target: target.clone(), ..change }));
        diff.untimed.extend(part.untimed.into_iter().map(on_target));
        diff.steady += part.steady;
        diff.notes.extend(part.notes);
    }
    // A report of `check` has no baselines to lack.
    if !is_asked_for && old.target.is_none() && new.target.is_none() {
        for (side, other, word) in [(old, new, "earlier"), (new, old, "later")] {
            let alone =
                side.timings.iter().filter_map(Timings::target).filter(|&it| other.timings_of(Some(it)).is_none());
            diff.notes
                .extend(alone.map(|it| format!("Only the {word} side has a timing baseline for {}.", code(it, 80))));
        }
    }
    Ok(!pairs.is_empty())
}
