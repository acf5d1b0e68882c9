//! Reports and diffs for a terminal.

use std::io::{self, Write};

use super::{CaseReport, Cause, Change, Diff, Excused, Outcome, Palette, Report, StepReport, change::ticked};
use crate::{
    fact::Fact,
    table,
    units::{exact, grouped},
    words::{counted, printable, shortened},
};

/// How many lines of PyTorch lead up to a failure.
const CONTEXT: usize = 12;

/// Shows the cases that need a look, and counts the rest. `verbose` shows every case, with its memory step by step.
pub fn write(report: &Report, verbose: bool, palette: Palette, out: &mut dyn Write) -> io::Result<()> {
    for case in report.cases.iter().filter(|case| verbose || needs_a_look(case)) {
        write_case(case, verbose, palette, out)?;
        writeln!(out)?;
    }
    for (why, cases) in report.known_differences() {
        writeln!(out, "KNOWN {}\n  {}\n", counted(cases.len(), "case"), printable(why))?;
    }
    for orphan in report.orphans() {
        writeln!(out, "ORPHANED {} ({})\n  the golden has no case\n", printable(&orphan.name), printable(&orphan.key))?;
    }
    report.tolerated().try_for_each(|change| write_change(change, out))?;
    let optional = report.cases.iter().filter(|case| is_optional_gap(case) && case.known.is_none()).count();
    if optional > 0 && !verbose {
        writeln!(out, "unsupported: {}; --verbose says which, and why", counted(optional, "optional case"))?;
    }
    let excused = report.cases.iter().map(|case| case.excused.len()).sum();
    if excused > 0 && !verbose {
        let excused = counted(excused, "expectation");
        writeln!(out, "excused: {excused} of what PyTorch does, and a library need not; --verbose says which")?;
    }
    match &report.golden {
        Some(diff) => {
            write_remarks(diff, out)?;
            let advice = if diff.wants_blessing() { "; if that is intended, run again with --bless" } else { "" };
            writeln!(out, "goldens: {}{advice}", diff.tally())?;
        }
        None => report.lack_of_goldens().iter().try_for_each(|lack| writeln!(out, "{lack}"))?,
    }
    let outcome = if report.holds() { Outcome::Passed } else { Outcome::Failed };
    writeln!(out, "{}", palette.paint(&printable(&report.tally()), outcome))
}

fn needs_a_look(case: &CaseReport) -> bool {
    !case.holds() || (case.known.is_none() && case.approximate.is_some())
}

fn is_optional_gap(case: &CaseReport) -> bool {
    case.outcome == Outcome::Unsupported && case.optional
}

pub fn write_diff(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    write_diff_details(diff, out)?;
    writeln!(out, "{}", diff.tally())
}

pub(crate) fn write_diff_details(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    diff.changes.iter().try_for_each(|change| write_change(change, out))?;
    diff.timings.iter().try_for_each(|timing| writeln!(out, "TIMING {}\n  {timing}\n", timing.title(printable)))?;
    write_remarks(diff, out)
}

/// What was not compared, and the notes.
fn write_remarks(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    for (label, list) in [("NOT COMPARED", &diff.unseen), ("NO TIME TO COMPARE", &diff.untimed)] {
        for alike in list.chunk_by(|a, b| a.reason == b.reason) {
            alike.iter().try_for_each(|unseen| writeln!(out, "{label} {}", unseen.title(printable)))?;
            writeln!(out, "  {}\n", printable(&alike[0].reason))?;
        }
    }
    diff.notes.iter().try_for_each(|note| writeln!(out, "{}", printable(note)))
}

fn write_change(change: &Change, out: &mut dyn Write) -> io::Result<()> {
    let excuse = change.excuse().map(|excuse| format!(", {excuse}")).unwrap_or_default();
    let kind = change.kind.to_string().to_uppercase();
    writeln!(out, "{kind} {} ({}{excuse})", printable(&change.name), printable(&change.key))?;
    let figures = change.ending.iter().map(ToString::to_string).chain(change.peaks.iter().map(ToString::to_string));
    let figures = figures.chain(change.row_lines());
    let details = [
        change.later().map(|later| format!("`{}`: {}", later.step, later.delta)),
        change.parting.as_ref().map(|parting| format!("first difference: {parting}")),
        change.cause(ticked),
        change.reason.clone(),
        change.approximate.as_ref().map(|cause| format!("device figures are approximate: {cause}")),
    ];
    let figures = figures.chain(change.why());
    figures.chain(details.into_iter().flatten()).try_for_each(|line| writeln!(out, "  {}", printable(&line)))?;
    writeln!(out)
}

pub(super) fn write_case(case: &CaseReport, verbose: bool, palette: Palette, out: &mut dyn Write) -> io::Result<()> {
    let file = printable(&case.file);
    let optional = if is_optional_gap(case) { ", optional" } else { "" };
    writeln!(
        out,
        "{} {} ({file}:{}{optional})",
        palette.paint(&case.outcome.to_string().to_uppercase(), case.outcome),
        printable(&case.name),
        case.line
    )?;
    let mut place = None;
    for failure in &case.failures {
        if place.replace((failure.line, failure.step)) != place {
            let step = failure.step.and_then(|number| Some((number, case.steps.get(number.checked_sub(1)?)?)));
            let step = step.map(|(number, step)| format!(", step {number} ({})", printable(&step.label)));
            writeln!(out, "  at {file}:{}{}", failure.line, step.unwrap_or_default())?;
        }
        writeln!(out, "    {}", printable(&failure.message))?;
        failure.reason.iter().try_for_each(|reason| writeln!(out, "    why: {}", printable(reason)))?;
        let mut log = failure.log.iter().flat_map(|log| log.lines());
        log.try_for_each(|line| writeln!(out, "    | {}", printable(line)))?;
    }
    if let Some(unsupported) = &case.unsupported {
        writeln!(out, "  at {file}:{}\n    unsupported: {}", unsupported.line, printable(&unsupported.reason))?;
    }
    for Excused { line, fact, is_leaner } in case.excused.iter().filter(|_| verbose) {
        let why = if *is_leaner { "the target takes less than PyTorch" } else { "a library may choose otherwise" };
        writeln!(out, "  excused at line {line}: {}, since {why}", printable(fact))?;
    }
    case.known.iter().try_for_each(|why| writeln!(out, "  a known difference: {}", printable(why)))?;
    if let Some(cause) = &case.approximate {
        writeln!(out, "  device figures are approximate: {}", printable(cause))?;
    }
    match case.failures.iter().find(|failure| failure.cause != Cause::Golden).and_then(|failure| failure.step) {
        _ if verbose => write_memory(case, out),
        Some(last) => write_code(&case.steps[..last.min(case.steps.len())], out),
        None => Ok(()),
    }
}

fn write_code(steps: &[StepReport], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  in PyTorch:")?;
    let (skipped, shown) = steps.split_at(steps.len().saturating_sub(CONTEXT));
    if !skipped.is_empty() {
        writeln!(out, "    >>> # after {}", counted(skipped.len(), "earlier step"))?;
    }
    shown.iter().try_for_each(|step| writeln!(out, "    >>> {}", printable(&step.code)))
}

fn write_memory(case: &CaseReport, out: &mut dyn Write) -> io::Result<()> {
    let columns = case.columns();
    let heading = ["line".into(), "step".into()].into_iter().chain(columns.iter().map(Fact::to_string));
    let rows = case.listed_steps().map(|(_, step)| {
        let figures = columns.iter().map(|fact| step.figures.get(fact).copied().map(grouped).unwrap_or_default());
        [step.line.to_string(), printable(&shortened(&step.title(), 60))].into_iter().chain(figures).collect()
    });
    table::write([heading.collect::<Vec<_>>()].into_iter().chain(rows), |column| column != 1, out)?;

    for step in &case.steps {
        for (fact, bytes) in &step.measured {
            writeln!(out, "  measured at line {}: {fact} {}", step.line, grouped(*bytes))?;
        }
        step.circumstances().try_for_each(|line| writeln!(out, "  {}", printable(&line)))?;
    }

    let peaks: Vec<_> = case.peaks().map(|(bytes, words)| format!("{} {words}", exact(bytes))).collect();
    if peaks.is_empty() { Ok(()) } else { writeln!(out, "  peak: {}", peaks.join(", ")) }
}
