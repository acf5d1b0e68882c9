//! Every format shows what is approximate and what decided a script's figures, and stays well-formed.

use std::path::Path;

use memspec::{
    case::{self, Device, Script},
    fact::{Fact, Facts, Gap, Value},
    golden::{Census, Folder},
    target::{Answer, Reference},
};
use memspec_core::judge::{self, Sources};

use super::{FORMATS, blessed, comment, has, zeros};
use crate::project::Project;

/// Stands in for `run`. Each script fits in so many bytes, under these conditions, on an assumption about its own file.
struct Scripts(u64, &'static [(&'static str, &'static str)]);

impl Sources for Scripts {
    fn checkpoint(&self, _: &Path) -> Result<Answer, Gap> {
        unreachable!()
    }

    fn replay(&self, _: &Path, _: &Device) -> Result<Answer, Gap> {
        unreachable!()
    }

    fn script(&self, _: &Script, file: &Path, _: &Device) -> Result<Answer, Gap> {
        let facts = [(Fact::Fits, Value::Flag(true)), (Fact::PeakAllocated, Value::Number(self.0))];
        Ok(Answer {
            facts: Facts(facts.into_iter().map(|(fact, value)| (fact, Ok(value))).collect()),
            approximation: Some(format!("it is assumed that {}:7 is false", file.display())),
            conditions: self.1.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            ..Answer::default()
        })
    }
}

/// Blesses the first run, and holds the second to it in `report.json`.
fn gated(first: &Scripts, second: &Scripts) -> Project {
    let project = Project::new(&[]);
    let cases = case::parse("a.yaml".as_ref(), b"steps: [script: {path: one.py}, script: {path: two.py}]").unwrap();
    let folder = || Folder::open(&project.path("golden")).unwrap();
    folder().bless(&judge::run_with(&cases, &Reference, first), &Census::default()).unwrap();
    let mut report = judge::run_with(&cases, &Reference, second);
    folder().gate(&mut report, &Census::default(), None).unwrap();
    project.write("report.json", serde_json::to_string(&report).unwrap());
    project.commit();
    project
}

fn every_rendering(project: &Project, status: i32) -> Vec<String> {
    let reports = FORMATS.map(|format| format!("merge report.json --format {format}"));
    let diffs = ["text", "json", "markdown"].map(|format| format!("diff golden report.json --format {format}"));
    let commands = reports.iter().chain(&diffs);
    commands.map(|command| project.run(command, status).out).chain([comment(project, "HEAD", status)]).collect()
}

#[test]
fn a_condition_that_differs_is_named_as_the_cause() {
    let before = Scripts(512, &[("PyTorch", "2.15.0"), ("gpu", "t4")]);
    let after = Scripts(1024, &[("PyTorch", "2.16.0"), ("gpu", "t4"), ("CUBLAS_WORKSPACE_CONFIG", ":4096:8")]);
    let project = gated(&before, &after);
    has(&project.read("golden/a.yaml.golden"), &[r#""conditions": {"PyTorch": "2.15.0", "gpu": "t4"}"#]);
    for text in every_rendering(&project, 1) {
        has(&text, &["2.15.0", "2.16.0", "CUBLAS_WORKSPACE_CONFIG", ":4096:8"]);
    }
    let cause = "likely cause: `CUBLAS_WORKSPACE_CONFIG` was unset and is now `:4096:8`, and `PyTorch` was `2.15.0` and is now `2.16.0`\n";
    has(&project.run("merge report.json", 1).out, &[cause]);
}

#[test]
fn other_conditions_with_the_same_memory_pass_and_are_named_with_every_assumption() {
    let project = gated(&Scripts(512, &[("PyTorch", "2.15.0")]), &Scripts(512, &[("PyTorch", "2.16.0")]));
    for text in every_rendering(&project, 0) {
        has(&text, &["2.15.0", "2.16.0", "approximate", "one.py:7 is false", "two.py:7 is false"]);
    }
    assert!(!project.read("golden/a.yaml.golden").contains("one.py"));
}

#[test]
fn approximate_figures_say_so_whether_they_pass_or_change() {
    let lstm = |size| {
        format!(
            "steps: [module: {{out: m, device: cuda, layers: [{{layer: LSTM, input_size: {size}, hidden_size: 64}}]}}]"
        )
    };
    let project = blessed(&[("cases/a.yaml", &lstm(64))]);
    for (size, status) in [(64, 0), (128, 1)] {
        project.write("cases/a.yaml", lstm(size));
        for format in FORMATS {
            has(&project.run(&format!("check --format {format}"), status).out, &["approximate", "cuDNN"]);
        }
        project.run("check --format json --output report.json", status);
        has(&comment(&project, "HEAD", status), &["approximate", "cuDNN"]);
    }
    project.run("check --bless --golden later", 0);
    has(&project.run("diff golden later --format markdown", 1).out, &["approximate"]);
}

#[test]
fn junit_is_xml_whatever_the_names() {
    let characters = r"\uFFFE\uFFFF\0\x0b\x7f\x85\U0001FFFF<&]]>";
    let case =
        |mib| format!("name: \"a{characters}\"\n{}", zeros(mib).replace("out: x", &format!("out: \"x{characters}\"")));
    let project = blessed(&[("cases/a\u{ffff}.yaml", &case(20))]);
    for (cases, options, status) in [(case(40), "", 1), (case(40), "--max-increase 1GiB", 0), (zeros(20), "", 1)] {
        project.write("cases/a\u{ffff}.yaml", cases);
        let junit = project.run(&format!("check {options} --format junit"), status).out;
        let document = roxmltree::Document::parse(&junit).unwrap();
        let mut names = document.descendants().filter_map(|node| node.attribute("name"));
        assert!(names.any(|name| name.starts_with(r"a\u{fffe}\u{ffff}")), "{junit}");
    }
}
