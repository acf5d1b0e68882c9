//! The matrix as Markdown.

use std::{cmp::Reverse, collections::BTreeSet};

use memspec::units::grouped;

use super::column::{Column, Counts};

const INTRODUCTION: &str = "# Conformance

Written by `cargo xtask conformance`. The cases are the suite in `cases/` and those recorded from PyTorch 2.16. A cell gives
the cases that passed, out of all, and in brackets those that failed. The rest are unsupported. Each column is from the
last run that had its library. [The manual](../docs/targets.md) describes the targets.
";

pub fn render(columns: &[Column]) -> String {
    let subjects: BTreeSet<_> = columns.iter().flat_map(|column| column.subjects.keys()).collect();
    let row = |first: &str, cell: &dyn Fn(&Column) -> String| {
        format!("| {first} | {} |\n", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    let mut page = format!("{INTRODUCTION}\n{}", row("Subject", &|column| column.title.clone()));
    page += &row("---", &|_| "--:".into());
    for subject in subjects {
        page += &row(subject, &|column| column.subjects.get(subject).copied().map_or("not run".into(), cell));
    }
    page += &row("**All**", &|column| cell(column.subjects.values().copied().fold(Counts::default(), Counts::plus)));
    columns.iter().fold(page, |page, column| page + &differences(column))
}

fn cell(Counts { passed, failed, unsupported }: Counts) -> String {
    let [passed, all] = [passed, passed + failed + unsupported].map(|count| grouped(count as u64));
    if failed == 0 { format!("{passed} / {all}") } else { format!("{passed} / {all} ({failed})") }
}

fn differences(column: &Column) -> String {
    let mut differences: Vec<_> = column.differences.iter().collect();
    differences.sort_by_key(|(_, counts)| Reverse((counts.failed, counts.unsupported)));
    let number = |count: usize| if count == 0 { String::new() } else { grouped(count as u64) };
    let rows: String = differences
        .into_iter()
        .map(|(why, counts)| {
            format!("| {} | {} | {} |\n", number(counts.failed), number(counts.unsupported), why.replace('|', "\\|"))
        })
        .collect();
    match rows.is_empty() {
        true => format!("\n## {}\n\nEvery case passed.\n", column.in_full),
        false => format!("\n## {}\n\n| Failed | Unsupported | Why |\n|--:|--:|---|\n{rows}", column.in_full),
    }
}
