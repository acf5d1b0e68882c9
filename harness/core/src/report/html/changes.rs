//! How two runs differ, with a script's peak before and after.

use maud::{Markup, html};

use super::bars;
use crate::{
    report::{Bar, ByKind, Change, ChangeKind, Column::*, Diff, Entry, Table},
    units::{human, signed_human},
    words::printable,
};

pub fn draw(diff: &Diff) -> Markup {
    html! {
        ul .changes {
            @for change in &diff.changes {
                li {
                    code { (printable(&change.name)) } " in " (printable(&change.key)) ": "
                    @match change.kind {
                        ChangeKind::New => "the case has no golden",
                        ChangeKind::Removed => "the golden has no case",
                        _ if change.tolerated => (printable(&change.summary())),
                        _ => (printable(&change.headline())),
                    }
                    @if change.approximate.is_some() { " (approximate)" }
                    (before_and_after(change))
                }
            }
            @for unseen in diff.unseen.iter().chain(&diff.untimed) { li { (unseen.title(printable)) ": " (printable(&unseen.reason)) } }
            @for timing in &diff.timings { li { code { (timing.title(printable)) } " is " (timing) } }
        }
        @for note in &diff.notes { p .note { (with_code(note)) } }
    }
}

fn before_and_after(change: &Change) -> Markup {
    let Some(holders) = &change.holders else { return html! {} };
    let (before, after) = (holders.before, holders.after);
    let side = |(name, live): (&str, ByKind)| Entry::new([name.into(), human(live.total())], Some(live.into()));
    let sides = Table::new(&[("", Label), ("", Figure)], [("before", before), ("after", after)].map(side));
    let kinds = before.iter().filter(|&(kind, bytes)| bytes > 0 || after[kind] > 0).map(|(kind, bytes)| {
        let change = if bytes == after[kind] { String::new() } else { signed_human(bytes, after[kind]) };
        Entry::new([kind.to_string(), human(bytes), human(after[kind]), change], None)
    });
    let kinds = Table::new(&[("kind", Label), ("before", Figure), ("after", Figure), ("change", Figure)], kinds);
    html! {
        figure .shift {
            figcaption { "Live bytes at the simulated peak" (bars::legend(&[before, after].map(Bar::from))) }
            (bars::table(&sides))
            (bars::table(&kinds))
            ul { @for sentence in change.why() { li { (with_code(&sentence)) } } }
        }
    }
}

/// What stands between backticks is set as code.
fn with_code(text: &str) -> Markup {
    html! {
        @for (index, part) in printable(text).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
