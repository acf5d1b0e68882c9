//! What the protocol gives a library that defers its work, or that takes its inputs by value.
#![cfg(unix)]

use serde_json::Value;

use crate::{
    project::{Project, Ran},
    targets::executable,
};

const CASE: &str = "
steps:
  - ones: {out: x, shape: [1024, 1024], device: cuda}
  - add: {out: x, of: x, other: 1}
    expect: {peak_allocated: {max: 4100KiB}}
  - lazy
  - add: {out: y, of: x, other: 1}
    expect: {shape: [1024, 1024], allocated: {max: 4100KiB}}
  - transpose: {out: t, of: y, dim0: 0, dim1: 1}
  - eval: [y, t]
  - inspect: t
    expect: {shares: [y], allocated: 8MiB}
  - eval
";

/// The operation of each step that an adapter with these features is sent, with the input that it may take.
fn requests(features: &str, level: &str) -> Vec<String> {
    let project = Project::new(&[("cases/a.yaml", CASE)]);
    let hello = format!(r#"{{"protocol": 1, "name": "toy", "version": "1", "facts": [], "features": [{features}]}}"#);
    let script =
        format!("#!/bin/sh\necho '{hello}'\nwhile read -r line; do echo \"$line\" >> requests; echo '{{}}'; done");
    executable(&project, "adapter", &script);
    project.run(&format!("check --target ./adapter --level {level}"), 1);
    let words = |request: Value| {
        let operation = request["step"].as_object()?.keys().next()?.clone();
        Some(request["gives_up"].as_str().map_or(operation.clone(), |name| format!("{operation} {name}")))
    };
    project.read("requests").lines().filter_map(|line| words(line.parse().unwrap())).take(6).collect()
}

#[test]
fn only_an_adapter_that_asks_is_told_of_laziness_and_of_an_input_that_is_given_up() {
    let both = r#""lazy", "gives_up""#;
    assert_eq!(requests("", "observable"), ["ones", "add", "inspect", "add", "transpose", "inspect"]);
    assert_eq!(requests(both, "observable"), ["ones", "add x", "lazy", "add", "transpose", "eval"]);
    assert_eq!(requests(both, "exact")[1], "add");
}

#[test]
#[ignore = "needs MLX"]
fn mlx_reuses_an_input_and_takes_nothing_until_it_evaluates() {
    let project = Project::new(&[("cases/a.yaml", CASE)]);
    Ran::of(&mut project.with_python(project.memspec("check --target mlx --level observable"))).with_status(0);
    // PyTorch has the input and the result together, and both times.
    assert_eq!(project.json("check --level observable", 1)["cases"][0]["failures"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs MLX"]
fn a_loops_resident_growth_is_that_of_all_its_later_rounds() {
    let case = "steps:
  - ones: {out: all, shape: [1MiB], dtype: uint8}
  - ones: {out: row, shape: [1MiB], dtype: uint8}
  - loop: {times: 34, steps: [{cat: {out: all, of: [all, row]}}, empty_cache]}
    expect: {rss_growth: {min: 31MiB, max: 34MiB}}";
    let project = Project::new(&[("cases/a.yaml", case)]);
    Ran::of(&mut project.with_python(project.memspec("check --target mlx --level observable"))).with_status(0);
}
