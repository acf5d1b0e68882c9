//! `memspec bench`, with an adapter that reports scripted times.
//!
//! The calibration loop is really timed, so no test rests on its being steady: a change is a factor of 100,000, and the
//! rounds of each run span a factor of 400.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::{
    github::{in_workflow, serve},
    project::{Project, Ran},
};

const BENCH: &str = "bench --target ./adapter";
const BASELINE: &str = "golden/toy.timing.json";

/// `zeros` of shape `[N]` takes N µs and `del` none, times the factor of the process's turn. Each nine turns have
/// each factor once, and their median is 1. Some names are treated badly.
const ADAPTER: &str = r#"#!/bin/sh
turn=$(cat turn 2>/dev/null || echo 0); echo $((turn + 1)) > turn
set -- 5 5 100 100 100 100 100 2000 2000; shift $((turn % 9)); percent=$1
echo "{\"protocol\": 1, \"name\": \"${NAME:-toy}\", \"version\": \"${RELEASE:-1}\", \"facts\": [\"nbytes\"], \"operations\": [\"zeros\", \"del\"], \"timed\": ${TIMED:-true}}"
while read -r line; do
  size=${line##*\"shape\":[}; size=${size%%]*}
  case $line in
    *'"start"'*) echo '{}' ;;
    *crashes*'"timed"'*) exit 3 ;;
    *silent*'"timed"'*) echo '{}' ;;
    *refuses*'"timed"'*) echo '{"error": "invalid", "seconds": 0}' ;;
    *'"del"'*'"timed"'*) echo '{"seconds": 0}' ;;
    *'"timed"'*) echo "{\"seconds\": $((size * percent * ${SLOWDOWN:-1}))e-8}" ;;
    *) echo '{"facts": {"nbytes": 16}}' ;;
  esac
done
"#;

fn case(name: &str, tensor: &str, microseconds: u64) -> String {
    format!("---\nname: {name}\nsteps:\n  - zeros: {{out: {tensor}, shape: [{microseconds}]}}\n")
}

fn project(cases: &str) -> Project {
    let project = Project::new(&[("cases/a.yaml", cases), ("event.json", r#"{"pull_request": {"number": 7}}"#)]);
    crate::targets::executable(&project, "adapter", ADAPTER);
    project
}

fn with(project: &Project, variable: (&str, &str), arguments: &str, status: i32) -> Ran {
    Ran::of(project.memspec(arguments).envs([variable]).env("RAYON_NUM_THREADS", "1")).with_status(status)
}

fn names(report: &Value, list: &str) -> Vec<String> {
    report[list].as_array().into_iter().flatten().map(|case| case["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn only_the_case_that_became_slower_is_flagged() {
    let project = project(&(case("steady", "x", 7) + &case("grows", "y", 2) + "  - zeros: {out: z, shape: [3]}\n"));
    let first = project.json(&format!("{BENCH} --bless"), 0);
    assert_eq!([0, 1].map(|index| first["timings"][index]["nanoseconds"].as_f64()), [Some(7000.0), Some(5000.0)]);
    project.write("first.json", first.to_string());

    project.write("cases/a.yaml", case("steady", "x", 7) + &case("grows", "y", 500_000));
    project.run(&format!("{BENCH} --format json --output second.json"), 1);
    for earlier in ["first.json", "golden", BASELINE] {
        let diff = project.json(&format!("diff {earlier} second.json"), 1);
        assert_eq!((names(&diff, "timings"), &diff["steady"]), (vec!["grows".into()], &json!(1)));
    }
    has(
        &project.run("diff golden second.json", 1).out,
        &["TIMING grows (cases/a.yaml)\n  slower", "steps have changed"],
    );
    has(&project.run("diff second.json golden", 0).out, &["faster"]);
}

#[test]
fn a_case_that_does_not_pass_gets_no_time_and_says_why() {
    let wrong = case("wrong", "x", 1) + "    expect: {nbytes: 4}\n";
    let others =
        "---\nname: lacking\nsteps: [ones: {out: x, shape: [1]}]\n---\nname: file\nsteps: [replay: {path: a}]\n";
    let fickle = ["crashes", "silent", "refuses"].map(|name| case(name, name, 1)).concat();
    let project = project(&(case("sound", "x", 1) + &wrong + others + &fickle));
    let ran = project.run(&format!("{BENCH} --bless"), 1);
    has(
        &ran.out,
        &["it fails at line 9", "the target has no `ones`", "do not run on a target", "1 timed, 6 not timed"],
    );
    has(&ran.out, &["exit status: 3", "`seconds` is missing", "`zeros` was refused"]);
    has(&ran.err, &["nothing was blessed"]);
    assert!(!project.path("golden").exists());
    // Nothing is wrong with this one, but a run that times nothing shows nothing.
    project.run(&format!("{BENCH} --filter file"), 1);
}

#[test]
fn added_removed_renamed_and_broken_cases_are_named() {
    let project = project(&(case("old-name", "x", 1) + &case("removed", "y", 1) + &case("breaks", "z", 1)));
    project.run(&format!("{BENCH} --bless"), 0);
    project.write("cases/a.yaml", case("added", "w", 1) + &case("breaks", "crashes", 1));
    project.write("cases/b.yaml", case("new-name", "x", 1));
    let out = with(&project, ("SLOWDOWN", "100000"), BENCH, 1).out;
    has(&out, &["TIMING new-name (cases/b.yaml)", "`old-name` (`cases/a.yaml`) is now `new-name`"]);
    has(
        &out,
        &[
            "added (cases/a.yaml)\n  new",
            "removed (cases/a.yaml)\n  removed",
            "breaks (cases/a.yaml)\n  it passed, but",
        ],
    );
    has(&out, &["1 timing changed, 3 not compared\n"]);
}

#[test]
fn blessing_a_part_keeps_the_rest() {
    let project = project(&(case("one", "x", 1) + &case("two", "y", 1)));
    project.write("more/b.yaml", case("three", "x", 1));
    let blessed = || names(&project.read(BASELINE).parse().unwrap(), "timings");
    project.run(&format!("{BENCH} --bless"), 0);
    let out = project.run(&format!("{BENCH} more"), 0).out;
    assert!(out.contains("left out of the later run") && !out.contains("Renamed"), "{out}");
    project.run(&format!("{BENCH} more --bless"), 0);
    project.run(&format!("{BENCH} --filter one --bless"), 0);
    assert_eq!(blessed(), ["one", "two", "three"]);
    project.write("cases/a.yaml", case("two", "y", 1));
    project.run(&format!("{BENCH} --bless"), 0);
    assert_eq!(blessed(), ["two", "three"]);
    has(&with(&project, ("TIMED", "false"), &format!("{BENCH} --bless"), 2).err, &["bless them all at once"]);
}

#[test]
fn unlike_timings_are_not_compared() {
    let project = project(&case("one", "x", 1));
    project.run(&format!("{BENCH} --bless"), 0);
    let other = with(&project, ("NAME", "../other"), &format!("{BENCH} --format json --output other.json"), 0);
    has(&other.err, &["no baseline was compared", "golden/___other.timing.json"]);
    for earlier in ["golden", BASELINE] {
        has(&project.run(&format!("diff {earlier} other.json"), 2).err, &["`toy`", "cannot be compared", "`../other`"]);
    }
    has(&with(&project, ("TIMED", "false"), BENCH, 2).err, &["by round trips", "bless again"]);
    has(&with(&project, ("TIMED", "false"), &format!("{BENCH} --bless"), 0).out, &["include a request and a reply"]);
}

#[test]
fn goldens_baselines_and_inputs_do_not_harm_each_other() {
    let project = project(&case("one", "x", 1));
    project.run("bench --bless", 0);
    has(&project.run("check", 0).out, &["no goldens were compared"]);
    let baseline = project.read("golden/reference.timing.json");
    project.run("check --bless", 0);
    project.write("golden/tool.timing.json", "{}");
    let golden = project.read("golden/a.yaml.golden");
    project.run(&format!("{BENCH} --bless"), 0);
    assert_eq!(
        (project.read("golden/reference.timing.json"), project.read("golden/a.yaml.golden")),
        (baseline, golden)
    );
    project.commit();
    has(&project.run("diff HEAD golden", 0).out, &["0 cases changed, 1 unchanged"]);
    std::fs::remove_file(project.path("golden/reference.timing.json")).unwrap();
    has(&project.run("diff HEAD golden", 0).out, &["Only the earlier side has a timing baseline for `reference`"]);

    for (options, input) in [("", BASELINE), ("--bless", BASELINE), ("", "cases/a.yaml"), ("", "adapter")] {
        let before = project.read(input);
        has(&project.run(&format!("{BENCH} {options} --output {input}"), 2).err, &["would destroy"]);
        assert_eq!(project.read(input), before);
    }
    has(&with(&project, ("NAME", "tool"), &format!("{BENCH} --bless"), 2).err, &["delete golden/tool.timing.json"]);
    assert_eq!(project.read("golden/tool.timing.json"), "{}");
}

#[test]
fn the_action_puts_a_change_in_time_in_the_comment_even_once_it_is_blessed() {
    let (project, (api, comments)) = (project(&case("'@team|`x`'", "x", 1)), serve(vec![]));
    project.run("check --bless", 0);
    project.run(&format!("{BENCH} --bless"), 0);
    project.commit();
    crate::github::install_action(&project);
    let action = |slowdown, status| {
        let mut step = in_workflow(project.command("bash", "-e -o pipefail step.sh"), &api, "writer");
        step.envs([("CASES", "cases"), ("GOLDEN", "golden"), ("COMMENT_ID", "memory"), ("BASE", "HEAD")]);
        step.envs([("RUNNER_TEMP", "temp"), ("TIME_ON", "./adapter"), ("SLOWDOWN", slowdown), ("RELEASE", slowdown)]);
        let out = Ran::of(&mut step).with_status(status).out;
        (out, String::from_iter(comments.lock().unwrap().iter().map(|comment| comment["body"].as_str().unwrap())))
    };
    assert_eq!(action("1", 0).1, "");

    let slower = "- `` @team|`x` `` (`cases/a.yaml`) is slower";
    let (out, comment) = action("100000", 1);
    has(&out, &["::error title=memspec bench::@team"]);
    has(&comment, &["memspec: passed", "memspec bench: failed", slower, "went from `1` to `100000`"]);

    with(&project, ("SLOWDOWN", "100000"), &format!("{BENCH} --bless"), 0);
    has(&action("100000", 0).1, &["memspec bench: passed", slower]);
}

#[test]
#[ignore = "needs PyTorch"]
fn numpy_times_its_own_steps() {
    let case = "steps:\n  - ones: {out: x, shape: [4]}\n  - add: {out: x, of: x, other: x}\n  \
                - {view: {out: y, of: x, shape: [3]}, expect: {error: invalid}}\n";
    let project = Project::new(&[("cases/a.yaml", case)]);
    let report: Value = Ran::of(&mut project.with_python(project.memspec("bench --target numpy --format json")))
        .with_status(0)
        .out
        .parse()
        .unwrap();
    assert!(report["subject"]["round_trips"].is_null() && report["timings"][0]["nanoseconds"].as_f64() > Some(1.0));
}

#[test]
fn with_no_cases_of_its_own_a_project_times_the_built_in_suite() {
    let run = Project::new(&[]).json("bench --filter a-row-is-an-offset", 0);
    assert_eq!(run["timings"][0]["key"], "cases/slices/indexing.yaml");
}
