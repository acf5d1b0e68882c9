//! A timing report for a terminal and for a pull request.

use std::io::{self, Write};

use super::{Timing, Timings};
use crate::{
    report::{
        Diff,
        annotations::data,
        markdown::{self, code},
        text,
    },
    table,
    words::{counted, printable, shortened},
};

const ROUND_TRIPS: &str =
    "The adapter does not time its own steps, so these times include a request and a reply for each.";
const REBLESS: &str = "If the change in time is intended, run `memspec bench --bless` and commit the baseline.";

pub fn write(run: &Timings, out: &mut dyn Write) -> io::Result<()> {
    if !run.timings.is_empty() {
        let heading = ["case", "file", "time", "loops", "96% interval"].map(String::from);
        let rows = run.timings.iter().map(|case| cells(case, |text| printable(&shortened(text, 60))));
        table::write([heading].into_iter().chain(rows), |column| column > 1, out)?;
        writeln!(out)?;
    }
    text::write_diff_details(&outcome(run, run.baseline.as_ref()), out)?;
    remarks(run).try_for_each(|remark| writeln!(out, "{remark}"))?;
    run.baseline.iter().try_for_each(|diff| writeln!(out, "baseline: {}", diff.timing_tally()))?;
    writeln!(out, "{}", printable(&tally(run)))
}

/// With every case's time.
pub fn markdown(run: &Timings) -> String {
    let row = |case| format!("| {} |\n", cells(case, |text| code(text, 120).replace('|', "\\|")).join(" | "));
    let rows: String = run.timings.iter().map(row).collect();
    let heading = "| Case | File | Time | Loops | 96% interval |\n|---|---|--:|--:|--:|";
    comment(run, None) + &if rows.is_empty() { rows } else { format!("\n{heading}\n{rows}") }
}

/// What changed, and what was not timed. `other` is a diff from some other run, to show in place of the baseline's.
pub fn comment(run: &Timings, other: Option<&Diff>) -> String {
    let verdict = if run.holds() { "passed" } else { "failed" };
    let diff = other.or(run.baseline.as_ref());
    let change = diff.map_or("No baseline was compared.".into(), |diff| format!("**Time: {}**", diff.timing_tally()));
    let body = markdown::body(&outcome(run, diff), "");
    let remarks: String = remarks(run).map(|remark| format!("\n{remark}\n")).collect();
    format!("### memspec bench: {verdict}\n\n{}\n\n{change}\n{body}{remarks}", code(&tally(run), 300))
}

/// What fails the run, as GitHub workflow commands.
pub fn annotate(run: &Timings, out: &mut dyn Write) -> io::Result<()> {
    let slower = run.baseline.iter().flat_map(|diff| &diff.timings).filter(|change| change.after > change.before);
    let slower = slower.map(|change| format!("{} is {change}", change.title(printable)));
    let untimed = run.untimed.iter().filter(|case| !case.tolerated);
    let untimed = untimed.map(|case| format!("{} was not timed: {}", case.title(printable), case.reason));
    slower.chain(untimed).try_for_each(|error| writeln!(out, "::error title=memspec bench::{}", data(&error)))?;
    writeln!(out, "{}", data(&tally(run)))
}

/// A diff names the cases that were not timed. Without one they still have to be named.
fn outcome(run: &Timings, diff: Option<&Diff>) -> Diff {
    diff.cloned().unwrap_or_else(|| Diff { untimed: run.untimed.clone(), ..Diff::default() }.sorted())
}

fn remarks(run: &Timings) -> impl Iterator<Item = &str> {
    let round_trips = run.subject.as_ref().is_some_and(|subject| subject.round_trips);
    let moved = run.baseline.as_ref().is_some_and(|diff| !diff.timings.is_empty());
    [(round_trips, ROUND_TRIPS), (moved, REBLESS)].into_iter().filter_map(|(applies, remark)| applies.then_some(remark))
}

/// `3 cases on numpy 2.4.0: 2 timed, 1 not timed`.
fn tally(run: &Timings) -> String {
    let (timed, untimed) = (run.timings.len(), run.untimed.len());
    let target = run.subject.as_ref().map(|it| format!(" on {}", it.setup.in_full(&it.target))).unwrap_or_default();
    format!("{}{target}: {timed} timed, {untimed} not timed", counted(timed + untimed, "case"))
}

fn cells(case: &Timing, quote: impl Fn(&str) -> String) -> [String; 5] {
    let (time, interval) =
        (case.nanoseconds.map(duration).unwrap_or_default(), format!("{} to {}", case.low, case.high));
    [quote(&case.name), quote(&case.key), time, case.ratio.to_string(), interval]
}

/// `1.25 ms`.
fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let unit = units.into_iter().find(|&(scale, _)| nanoseconds >= scale);
    unit.map_or(format!("{nanoseconds:.0} ns"), |(scale, unit)| format!("{:.2} {unit}", nanoseconds / scale))
}
