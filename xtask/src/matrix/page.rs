//! The matrix as Markdown.

use std::{cmp::Reverse, collections::BTreeSet};

use memspec::{
    Level,
    units::{grouped, human},
};

use super::{
    column::{Column, Counts},
    costs::{Cost, Example},
};

const INTRODUCTION: &str = "# Conformance

## What each library should mend

These are the differences for which a library takes more memory than PyTorch, the costliest first. The cost is the most by which one case
exceeds PyTorch or the case's own budget, so it depends on that case's sizes. The smallest case is the one that fails in the fewest steps.
Run it with `memspec check FILE --filter NAME --target LIBRARY --level observable`.
";

const METHOD: &str = "
## All cases

How each library does on the suite in `cases/`, and on the cases in [`conformance/`](conformance) that were recorded from PyTorch 2.16.
A cell gives the cases that passed, out of all, and in brackets those that failed. The rest are unsupported.

Written by `cargo xtask conformance`. Each column is from the last run that had its library. [The manual](../docs/targets.md)
describes the targets and [the two levels](../docs/targets.md#levels).
";

/// The columns are in order.
pub fn render(columns: &[Column]) -> String {
    let tables = [
        (Level::Observable, "Observable: shapes, dtypes, values, bytes, sharing and lifetime"),
        (Level::Exact, "Exact: also PyTorch's strides and allocator"),
    ];
    let tables = tables.map(|(level, heading)| {
        format!("\n### {heading}\n\n{}", table(&Vec::from_iter(columns.iter().filter(|column| column.level == level))))
    });
    let costs: String = columns.iter().filter(|column| !column.costs.is_empty()).map(costs).collect();
    let differences: String = columns.chunk_by(|a, b| a.title == b.title).map(differences).collect();
    format!(
        "{INTRODUCTION}{costs}{METHOD}{}\n## Why cases do not pass\n\nA case counts under one reason at each level. \
         An unsupported one shows a gap in the library's API or in its adapter, and says nothing of memory.\n{differences}",
        tables.concat()
    )
}

fn costs(column: &Column) -> String {
    let mut costs = Vec::from_iter(&column.costs);
    costs.sort_by_key(|(_, cost)| Reverse(cost.bytes));
    let row = |(why, Cost { bytes, cases, smallest }): (&String, &Cost)| {
        let Example { name, file, line, steps, .. } = smallest;
        let example = format!("[`{name}`](../{file}#L{line}): {} by step {}", human(smallest.bytes), steps);
        format!("| {} | {cases} | {} | {example} |\n", human(*bytes), why.replace('|', "\\|"))
    };
    let rows = String::from_iter(costs.into_iter().map(row));
    format!("\n### {}\n\n| Cost | Cases | Difference | Smallest case |\n|--:|--:|---|---|\n{rows}", column.title)
}

fn table(columns: &[&Column]) -> String {
    let subjects: BTreeSet<_> = columns.iter().flat_map(|column| column.subjects.keys()).collect();
    let row = |first: &str, cell: &dyn Fn(&Column) -> String| {
        format!("| {first} | {} |\n", columns.iter().map(|column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let mut table = row("Subject", &|column| column.title.clone()) + &row("---", &|_| "--:".into());
    for subject in subjects {
        table += &row(subject, &|column| column.subjects.get(subject).copied().map_or("not run".into(), cell));
    }
    table + &row("**All**", &|column| cell(column.subjects.values().copied().fold(Counts::default(), Counts::plus)))
}

fn cell(Counts { passed, failed, unsupported }: Counts) -> String {
    let [passed, all] = [passed, passed + failed + unsupported].map(|count| grouped(count as u64));
    if failed == 0 { format!("{passed} / {all}") } else { format!("{passed} / {all} ({failed})") }
}

/// Of one library, at each level at which it ran.
fn differences(columns: &[Column]) -> String {
    let numbers = |why: &str| {
        let counts = || columns.iter().map(|column| column.differences.get(why).copied().unwrap_or_default());
        Vec::from_iter(counts().map(|counts| counts.failed).chain(counts().map(|counts| counts.unsupported)))
    };
    let reasons: BTreeSet<_> = columns.iter().flat_map(|column| column.differences.keys()).collect();
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|why| Reverse(numbers(why)));
    let cell = |count: usize| if count == 0 { "|  ".into() } else { format!("| {} ", grouped(count as u64)) };
    let row = |why: &String| {
        format!("{}| {} |\n", String::from_iter(numbers(why).into_iter().map(cell)), why.replace('|', "\\|"))
    };
    let heads = ["Failed", "Unsupported"]
        .map(|outcome| String::from_iter(columns.iter().map(|column| format!("| {outcome}, {} ", column.level))));
    let body = match reasons.is_empty() {
        true => "Every case passed.\n".into(),
        false => format!(
            "{}| Why |\n{}|---|\n{}",
            heads.concat(),
            "|--:".repeat(2 * columns.len()),
            String::from_iter(reasons.into_iter().map(row))
        ),
    };
    format!("\n### {}\n\n{body}", columns[0].in_full)
}
