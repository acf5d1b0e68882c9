//! A distributed job's verdict, which is its worst rank's.

use std::{num::NonZeroU64, process::ExitStatus};

use super::{Layout, shared_cards, spread};
use crate::{
    journal::{Entry, Journal},
    judge::{Exit, Verdict, WHOLE_ADVICE},
};

/// A process's own, whatever became of the others.
pub fn own(entry: &Entry) -> Verdict {
    match Verdict::of_process(entry, ExitStatus::default()).given_room(entry.figures()) {
        Verdict::Fits if entry.is_interrupted || entry.unknown.is_some() => Verdict::unknown("it was ended early"),
        verdict => verdict,
    }
}

pub fn of(exit: Exit, journal: &Journal, impasse: Option<&str>, layout: &Layout, steps: Option<NonZeroU64>) -> Verdict {
    if let Some((rank, card)) = shared_cards::shared_by_nccl(journal, layout) {
        return Verdict::unknown(format!(
            "rank {rank} shares card {card} with another rank, which NCCL refuses; each needs a card of its own, as by \
             torch.cuda.set_device"
        ));
    }
    if journal.entries.values().any(|entry| own(entry) == Verdict::DoesNotFit) {
        return Verdict::DoesNotFit;
    }
    if let Some(verdict) = Verdict::of_stop(exit, journal) {
        return verdict;
    }
    // A rank's error is the cause of what then befalls the other ranks and the launcher.
    let failed = journal.entries.values().filter(|entry| !entry.errors.is_empty() && entry.rank.is_some());
    if let Some(verdict) = failed.min_by_key(|entry| entry.rank).map(|entry| named(own(entry), entry)) {
        return match verdict {
            Verdict::Unknown { reason, .. } if journal.entries.values().any(|entry| entry.has_guessed) => {
                Verdict::unknown(
                    reason + "; values had been guessed for ranks that were not run, and --ranks runs more",
                )
            }
            verdict => verdict,
        };
    }
    if let Some(impasse) = impasse.filter(|_| !journal.has_silent_user()) {
        let has_skipped = journal.entries.values().any(|entry| !entry.skipped.is_empty());
        let advice = if has_skipped { WHOLE_ADVICE } else { "" };
        return Verdict::unknown(impasse.to_owned() + advice);
    }
    let ranks: Vec<_> = journal.users.iter().filter_map(|user| journal.entries.get(user)?.rank).collect();
    if let Some(rank) = ranks.iter().find(|rank| ranks.iter().filter(|other| other == rank).count() > 1) {
        return Verdict::unknown(format!(
            "several processes of rank {rank} used the GPU, and only one can be measured"
        ));
    }
    let whole = Verdict::of_command(exit, journal, steps);
    let each = journal
        .entries
        .values()
        .map(|entry| named(Verdict::of_process(entry, ExitStatus::default()).given_room(entry.figures()), entry));
    let doubt = spread::of(journal, layout).and_then(|spread| spread::doubt(spread, journal)).map(Verdict::unknown);
    [whole].into_iter().chain(each).chain(doubt).find(|verdict| *verdict != Verdict::Fits).unwrap_or(Verdict::Fits)
}

fn named(verdict: Verdict, entry: &Entry) -> Verdict {
    match (verdict, entry.rank) {
        (Verdict::Unknown { reason, crashed }, Some(rank)) => {
            Verdict::Unknown { reason: format!("on rank {rank}, {reason}"), crashed }
        }
        (verdict, _) => verdict,
    }
}
