//! A sweep as people are shown it.

use memspec_core::{
    report::{Column::*, Entry, Table},
    units::human,
    words::{counted, distinct},
};

use super::{Cell, Run, Sweep};
use crate::judge::Verdict;

impl Sweep {
    /// Such as `4 of 6 runs fit on simulated cards`.
    pub fn tally(&self) -> String {
        let with = |is: fn(&Verdict) -> bool| self.runs.iter().filter(|run| is(&run.summary.verdict)).count();
        let (fitting, unknown) = (with(|it| *it == Verdict::Fits), with(|it| matches!(it, Verdict::Unknown { .. })));
        let unknown = if unknown > 0 { format!("; {unknown} unknown") } else { String::new() };
        format!("{fitting} of {} fit on simulated cards{unknown}", counted(self.runs.len(), "run"))
    }

    /// A row for each of the `cells` that were run, and then the caveats, each once.
    pub fn tables(&self, cells: &[Cell]) -> [Table; 2] {
        let names = cells.iter().take(1).flat_map(Cell::all_values).map(|(name, _)| (name, Source));
        let own = [("verdict", Label), ("largest", Figure), ("needs", Figure), ("headroom", Figure), ("why", Prose)];
        let row = |(cell, Run { largest, summary, .. }): (&Cell, &Run)| {
            let close = if summary.uncertainty.is_some() { ", but a real card could differ" } else { "" };
            let why = if let Verdict::Unknown { reason, .. } = &summary.verdict { reason.as_str() } else { "" };
            let [needs, headroom] = [summary.needs, summary.headroom].map(|bytes| bytes.map(human).unwrap_or_default());
            let largest = largest.map(|largest| largest.to_string()).unwrap_or_default();
            let found = [summary.verdict_in_words() + close, largest, needs, headroom, why.into()];
            Entry::new(Vec::from_iter(cell.all_values().map(|(_, value)| value).chain(found)), None)
        };
        let runs = Table::new(&Vec::from_iter(names.chain(own)), cells.iter().zip(&self.runs).map(row));

        let labelled = |label, of: fn(&Run) -> &Vec<String>| {
            distinct(self.runs.iter().flat_map(of)).into_iter().map(move |caveat| (label, caveat))
        };
        let caveats =
            labelled("approximate", |run| &run.summary.approximate).chain(labelled("assumed", |run| &run.assumptions));
        let caveats = Table::of_labels(caveats);
        [runs.trimmed(), if caveats.rows.is_empty() { caveats } else { caveats.titled("In some runs") }]
    }
}
