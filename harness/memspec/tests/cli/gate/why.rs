//! A change in a script's peak is explained by kind, function and operation.

use std::path::Path;

use memspec::{
    case::{self, Device, Script},
    fact::{Fact, Facts, Gap, Value},
    golden::{Census, Folder},
    report::{Holders, Kind, Line},
    target::{Answer, Reference},
};
use memspec_core::judge::{self, Sources};

use super::has;
use crate::project::{Project, Ran};

/// A script that holds so many MiB, each at the line of that number, and a number of bytes as it exits.
struct Holding(&'static [(Kind, &'static str, &'static str, u64)], u64);

impl Sources for Holding {
    fn checkpoint(&self, _: &Path) -> Result<Answer, Gap> {
        unreachable!()
    }

    fn replay(&self, _: &Path, _: &Device) -> Result<Answer, Gap> {
        unreachable!()
    }

    fn script(&self, _: &Script, _: &Path, _: &Device) -> Result<Answer, Gap> {
        let mut holders = Holders::default();
        for &(kind, function, operation, mib) in self.0 {
            holders.operations.insert(operation.into());
            let line = Line { file: "my (model).py".into(), line: mib };
            holders
                .bytes
                .entry(kind)
                .or_default()
                .entry(function.into())
                .or_default()
                .insert(operation.into(), mib << 20);
            holders.lines.entry(kind).or_default().entry(function.into()).or_default().insert(operation.into(), line);
        }
        let peak = self.0.iter().map(|held| held.3 << 20).sum();
        let facts = [
            (Fact::PeakAllocated, peak),
            (Fact::PeakReserved, peak),
            (Fact::Allocated, self.1),
            (Fact::Reserved, self.1),
        ];
        let facts = facts
            .map(|(fact, bytes)| (fact, Value::Number(bytes)))
            .into_iter()
            .chain([(Fact::Fits, Value::Flag(true))]);
        let facts = Facts(facts.map(|(fact, value)| (fact, Ok(value))).collect());
        Ok(Answer { facts, holders: vec![Some(holders)], ..Answer::default() })
    }
}

const BEFORE: Holding = Holding(
    &[
        (Kind::Parameters, "train.py", "copy", 100),
        (Kind::Activations, "Block.forward", "gelu", 50),
        (Kind::Activations, "loss", "log_softmax", 30),
        (Kind::Temporaries, "loss", "exp", 9),
    ],
    2 << 20,
);

/// Blesses [`BEFORE`], and holds a later run to it in `report.json`.
fn gated(later: &Holding) -> Project {
    let project = Project::new(&[]);
    let cases = case::parse("a.yaml".as_ref(), b"steps: [script: {path: train.py}]").unwrap();
    let folder = || Folder::open(&project.path("golden")).unwrap();
    folder().bless(&judge::run_with(&cases, &Reference, &BEFORE), &Census::default()).unwrap();
    let mut report = judge::run_with(&cases, &Reference, later);
    folder().gate(&mut report, &Census::default(), None).unwrap();
    project.write("report.json", serde_json::to_vec(&report).unwrap());
    project
}

#[test]
fn the_largest_changes_come_first_with_their_lines() {
    let project = gated(&Holding(
        &[
            (Kind::Parameters, "train.py", "copy", 100),
            (Kind::Activations, "Block.forward", "gelu", 60),
            (Kind::Activations, "Block.forward", "dropout", 200),
            (Kind::Activations, "loss", "log_softmax", 49),
        ],
        0,
    ));
    let words = "activations +229 MiB, from `Block.forward` at my (model).py:200 +210 MiB (`dropout` +200 MiB and \
        `gelu` +10 MiB) and `loss` at my (model).py:49 +19 MiB (`log_softmax`)";
    has(&project.run("merge report.json", 1).out, &[&format!("{words}; temporaries -9 MiB, from `loss` (`exp`)\n")]);
    has(
        &project.run("diff golden report.json", 1).out,
        &[&format!("  new in the run: `dropout`\n  gone from the run: `exp`\n  {words}\n  temporaries -9 MiB")],
    );
    for arguments in
        ["merge report.json --format markdown", "diff golden report.json --format markdown", "github report.json"]
    {
        let mut command = project.memspec(arguments);
        command.envs([
            ("GITHUB_REPOSITORY", "team/model"),
            ("GITHUB_SHA", "abc"),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
        ]);
        project.write("summary.md", "");
        let comment = Ran::of(&mut command).with_status(1).out + &project.read("summary.md");
        let link = "https://github.com/team/model/blob/abc/my%20%28model%29.py#L200";
        has(&comment, &[&format!("  - activations +229 MiB, from [`Block.forward`]({link}) +210 MiB")]);
        assert!(!comment.contains("parameters") && !comment.contains("`script`: allocated"), "{comment}");
    }
    let golden = project.read("golden/a.yaml.golden");
    assert!(golden.contains("\"Block.forward\": {\"gelu\": 52428800}") && !golden.contains("model"), "{golden}");
}

#[test]
fn neither_a_new_name_nor_the_memory_at_exit_fails_a_golden() {
    let renamed = &[
        (Kind::Parameters, "main", "copy", 100),
        (Kind::Activations, "Layer.forward", "gelu", 80),
        (Kind::Temporaries, "loss", "exp", 9),
    ];
    has(&gated(&Holding(renamed, 100 << 20)).run("merge report.json", 0).out, &["0 cases changed, 1 unchanged"]);
}
