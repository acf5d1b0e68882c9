//! The report for a terminal.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::{CaseReport, Outcome, Report, StepReport};
use crate::{
    fact::Fact,
    units::{grouped, human},
    words::{counted, printable, shortened},
};

/// How many lines of PyTorch lead up to a failure.
const CONTEXT: usize = 12;

/// `verbose` adds every case's memory, step by step.
pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    for case in &report.cases {
        if verbose || case.outcome != Outcome::Passed || case.approximate.is_some() {
            write_case(case, verbose, out)?;
        }
    }
    let super::Summary { passed, failed, unsupported } = report.summary;
    let (cases, target) = (counted(report.cases.len(), "case"), printable(&report.target));
    writeln!(out, "{cases} on {target}: {passed} passed, {failed} failed, {unsupported} unsupported")
}

fn write_case(case: &CaseReport, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let file = printable(&case.file);
    let optional = if case.outcome == Outcome::Unsupported && case.optional { ", optional" } else { "" };
    writeln!(
        out,
        "{} {} ({file}:{}{optional})",
        case.outcome.to_string().to_uppercase(),
        printable(&case.name),
        case.line
    )?;
    for failure in &case.failures {
        let step = failure.step.and_then(|number| Some((number, case.steps.get(number.checked_sub(1)?)?)));
        let step = step.map(|(number, step)| format!(", step {number} ({})", printable(&step.label)));
        writeln!(out, "  at {file}:{}{}", failure.line, step.unwrap_or_default())?;
        writeln!(out, "    {}", printable(&failure.message))?;
        if let Some(reason) = &failure.reason {
            writeln!(out, "    why: {}", printable(reason))?;
        }
    }
    if let Some(unsupported) = &case.unsupported {
        writeln!(out, "  at {file}:{}\n    unsupported: {}", unsupported.line, printable(&unsupported.reason))?;
    }
    if let Some(cause) = &case.approximate {
        writeln!(out, "  device figures are approximate: {}", printable(cause))?;
    }
    if verbose {
        write_memory(case, out)?;
    } else if let Some(last) = case.failures.first().and_then(|failure| failure.step) {
        write_code(&case.steps[..last.min(case.steps.len())], out)?;
    }
    writeln!(out)
}

fn write_code(steps: &[StepReport], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  in PyTorch:")?;
    let (skipped, shown) = steps.split_at(steps.len().saturating_sub(CONTEXT));
    if !skipped.is_empty() {
        writeln!(out, "    # after {}", counted(skipped.len(), "earlier step"))?;
    }
    shown.iter().try_for_each(|step| writeln!(out, "    {}", printable(&step.code)))
}

/// A column for each figure that is not 0 throughout.
fn write_memory(case: &CaseReport, out: &mut dyn Write) -> io::Result<()> {
    use Fact::*;
    let columns =
        [Nbytes, StorageNbytes, Parameters, ParameterBytes, BufferBytes, FileBytes, HostAllocated, Allocated, Reserved];
    let columns: Vec<_> = columns.into_iter().filter(|&fact| case.highest(fact) > 0).collect();
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["line".into(), "step".into()].into_iter().chain(columns.iter().map(Fact::to_string)));
    for step in &case.steps {
        let error = step.error.map(|error| format!(": {error}")).unwrap_or_default();
        let label = format!("{}{error}", printable(&shortened(&step.label, 40)));
        let figures = columns.iter().map(|fact| step.figures.get(fact).copied().map(grouped).unwrap_or_default());
        table.add_row([step.line.to_string(), label].into_iter().chain(figures));
    }
    let numeric = table.column_iter_mut().enumerate().filter(|&(index, _)| index != 1);
    numeric.for_each(|(_, column)| column.set_cell_alignment(CellAlignment::Right));
    table.lines().try_for_each(|line| writeln!(out, " {}", line.trim_end()))?;

    let peaks = [(HostAllocated, "on the host"), (PeakAllocated, "allocated"), (PeakReserved, "reserved")];
    let peaks = peaks.into_iter().map(|(fact, word)| (case.highest(fact), word)).filter(|&(bytes, _)| bytes > 0);
    let peaks: Vec<_> = peaks.map(|(bytes, word)| format!("{} ({}) {word}", grouped(bytes), human(bytes))).collect();
    if peaks.is_empty() { Ok(()) } else { writeln!(out, "  peak: {}", peaks.join(", ")) }
}
