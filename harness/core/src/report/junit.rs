//! The report as JUnit XML, with a test suite for each case file.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use maud::{Markup, html};

use super::{CaseReport, Outcome, Palette, Report, text};
use crate::words::printable;

struct Suite<'a> {
    name: &'a str,
    properties: Vec<(&'a str, String)>,
    tests: Vec<Test<'a>>,
}

struct Test<'a> {
    name: &'a str,
    file: &'a str,
    status: Status,
    message: &'a str,
    /// As the terminal shows the case.
    description: String,
    remarks: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Success,
    Skipped,
    Failure,
    Error,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let suites = suites(report)?;
    let all = || suites.iter().flat_map(|suite| &suite.tests);
    let xml = html! {
        testsuites name="memspec" tests=(all().count()) skipped=(count(all(), Status::Skipped))
            failures=(count(all(), Status::Failure)) errors=(count(all(), Status::Error)) {
            @for suite in &suites { "\n  " (suite.xml()) }
            "\n"
        }
    };
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", xml.0)
}

fn suites(report: &Report) -> io::Result<Vec<Suite<'_>>> {
    let changes = report.tolerated().map(|change| ((&change.key, Some(&change.name)), change.summary()));
    let unseen = report.golden.iter().flat_map(|diff| &diff.unseen);
    let unseen = unseen.map(|unseen| ((&unseen.key, unseen.name.as_ref()), unseen.reason.clone()));
    let against_golden: HashMap<_, _> = changes.chain(unseen).collect();
    let level = (!report.level.is_exact()).then(|| ("level", report.level.to_string()));
    let properties: Vec<_> =
        report.lack_of_goldens().map(|lack| ("goldens", lack.into())).into_iter().chain(level).collect();
    let mut suites = Vec::new();
    for cases in report.cases.chunk_by(|a, b| a.file == b.file) {
        let tests = cases.iter().map(|case| Test::of(case, against_golden.get(&(&case.key, Some(&case.name)))));
        let tests = tests.collect::<io::Result<_>>()?;
        suites.push(Suite { name: &cases[0].file, properties: properties.clone(), tests });
    }
    let orphans = report.orphans().map(|orphan| Test {
        name: &orphan.name,
        file: &orphan.key,
        status: Status::Failure,
        message: "the golden has no case",
        description: String::new(),
        remarks: Vec::new(),
    });
    let orphans = Suite { name: "orphaned goldens", properties: Vec::new(), tests: orphans.collect() };
    suites.extend(Some(orphans).filter(|suite| !suite.tests.is_empty()));
    Ok(suites)
}

fn count<'a>(tests: impl Iterator<Item = &'a Test<'a>>, status: Status) -> usize {
    tests.filter(|test| test.status == status).count()
}

impl Suite<'_> {
    fn xml(&self) -> Markup {
        let count = |status| count(self.tests.iter(), status);
        html! {
            testsuite name=(printable(self.name)) tests=(self.tests.len()) skipped=(count(Status::Skipped))
                errors=(count(Status::Error)) failures=(count(Status::Failure)) {
                @if !self.properties.is_empty() {
                    "\n    " properties { @for (name, value) in &self.properties { property name=(name) value=(value) {} } }
                }
                @for test in &self.tests { "\n    " (test.xml()) }
                "\n  "
            }
        }
    }
}

impl<'a> Test<'a> {
    fn of(case: &'a CaseReport, against_golden: Option<&String>) -> io::Result<Self> {
        let status = match case.outcome {
            Outcome::Passed => Status::Success,
            _ if case.holds() => Status::Skipped,
            Outcome::Failed => Status::Failure,
            // CI systems count a skipped test as green.
            Outcome::Unsupported => Status::Error,
        };
        let gap = case.unsupported.as_ref().map(|gap| &gap.reason);
        let message = case.failures.first().map(|failure| &failure.message).or(gap).map_or("", String::as_str);
        let mut description = Vec::new();
        if status != Status::Success {
            text::write_case(case, false, Palette::Plain, &mut description)?;
        }
        let description = String::from_utf8_lossy(&description).into();
        let golden = against_golden.map(|text| format!("golden: {text}"));
        let doubt = case.approximate.as_ref().map(|cause| format!("device figures are approximate: {cause}"));
        let remarks = golden.iter().chain(&doubt).map(|line| printable(line)).collect();
        Ok(Self { name: &case.name, file: &case.file, status, message, description, remarks })
    }

    fn xml(&self) -> Markup {
        let (message, description) = (printable(self.message), &self.description);
        html! {
            testcase name=(printable(self.name)) classname=(printable(self.file)) {
                @match self.status {
                    Status::Success => {},
                    Status::Skipped => skipped message=(message) { (description) },
                    Status::Failure => failure message=(message) { (description) },
                    Status::Error => error message=(message) { (description) },
                }
                @if !self.remarks.is_empty() { system-out { (self.remarks.join("\n")) } }
            }
        }
    }
}
