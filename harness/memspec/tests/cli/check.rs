//! Running cases: what is found, how it is judged, and the exit status.

use serde_json::json;

use crate::{
    project::{Project, batch},
    snapshot,
};

#[test]
fn the_built_in_suite_passes_anywhere() {
    let report = Project::new(&[]).json("check", 0);
    assert!(report["summary"]["passed"].as_u64().unwrap() >= 100);
}

#[test]
fn the_projects_own_goldens_hold() {
    let project = Project::new(&[]);
    let mut check = project.memspec("check --golden golden");
    crate::project::Ran::of(check.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))).with_status(0);
}

#[test]
fn a_cases_folder_takes_the_place_of_the_built_in_suite() {
    let project = Project::new(&[
        ("cases/a.yml", &batch("a", 1)),
        ("cases/größe/b.YAML", &batch("b", 1)),
        ("cases/notes.txt", "?"),
    ]);
    assert_eq!(project.json("check", 0)["summary"], json!({"passed": 2, "failed": 0, "unsupported": 0}));
    assert_eq!(project.json("check cases cases/a.yml", 0)["summary"]["passed"], 2);
    assert_eq!(project.json("check --filter größe", 0)["cases"][0]["name"], "b");
}

#[test]
fn running_nothing_is_an_error() {
    let project = Project::new(&[("empty/notes.txt", ""), ("blank.yaml", "# nothing\n")]);
    for arguments in ["check --filter no-such-case", "check empty", "check missing.yaml", "check blank.yaml"] {
        assert_eq!(project.run(arguments, 2).out, "");
    }
}

#[test]
fn unsupported_fails_the_run_unless_the_case_is_optional() {
    let case = "steps: [{zeros: {out: x, shape: [1]}, expect: {rss_growth: 0}}]\n";
    let project = Project::new(&[("needed.yaml", case), ("optional.yaml", &format!("optional: true\n{case}"))]);
    let summary = json!({"passed": 0, "failed": 0, "unsupported": 1});
    assert_eq!(project.json("check needed.yaml", 1)["summary"], summary);
    assert_eq!(project.json("check optional.yaml", 0)["summary"], summary);
}

#[test]
fn text_only_counts_the_unsupported_cases_that_are_optional_unless_it_is_verbose() {
    let case = "optional: true\nsteps: [{zeros: {out: x, shape: [1]}, expect: {rss_growth: 0}}]\n";
    let project = Project::new(&[("cases/a.yaml", case)]);
    assert_eq!(
        project.run("check", 0).out,
        "unsupported: 1 optional case; --verbose says which, and why\n\
         no goldens were compared\n\
         1 case on reference: 0 passed, 0 failed, 1 unsupported\n"
    );
    let verbose = project.run("check --verbose", 0).out;
    assert!(verbose.starts_with("UNSUPPORTED a (") && verbose.contains("does not report `rss_growth`"), "{verbose}");
}

#[test]
fn the_report_does_not_depend_on_the_threads() {
    let project = Project::new(&[]);
    assert_eq!(project.json("check --jobs 1", 0), project.json("check --jobs 7", 0));
}

#[test]
fn a_refused_step_leaves_the_old_binding() {
    let case = "
steps:
  - zeros: {out: x, shape: [6]}
  - view: {out: x, of: x, shape: [4]}
    expect: {error: invalid}
  - inspect: x
    expect: {shape: [6]}
";
    Project::new(&[("cases/a.yaml", case)]).run("check", 0);
}

#[test]
fn failures_say_where_and_why() {
    let cases = "\
name: rounding
steps:
  - randn: {out: x, shape: [10000, 100], device: cuda}
    expect: {allocated: 4000000, reserved: {max: 8MiB}}
---
name: pinned
steps:
  - arange: {out: x, shape: [4, 4]}
  - index: {out: row, of: x, index: '1'}
    expect:
      storage_nbytes: 16
      shares: []
      values: [4, 5, 6, 8]
  - del: x
    expect: {host_allocated: 16}
---
name: refused
device: {capacity: 1GiB}
steps:
  - module: {out: model, device: cuda, layers: [{layer: Linear, in_features: 8192, out_features: 8192, repeat: 5}]}
---
name: not-refused
steps:
  - zeros: {out: x, shape: [1]}
    expect: {error: invalid}
---
name: undefined
steps:
  - randn: {out: x, shape: [2]}
    expect: {values: [0, 0], block_size: 512}
  - gt: {out: mask, of: x, other: 0}
  - masked_select: {out: y, of: x, mask: mask}
---
name: rounded-values
steps:
  - tensor: {out: x, values: [0.1, 2049], dtype: half}
    expect: {values: [0.1, 2049]}
---
name: approximate
steps:
  - module: {out: model, device: cuda, layers: [{layer: GRU, input_size: 8, hidden_size: 8}]}
";
    snapshot!("failures", Project::new(&[("cases/a.yaml", cases)]).run("check", 1).out);
}

#[test]
fn verbose_works_as_a_calculator() {
    snapshot!("verbose", Project::new(&[("cases/a.yaml", &batch("a", 1000))]).run("check --verbose", 0).out);
}

#[test]
fn shards_merge_into_the_whole_report() {
    let project = Project::new(&[]);
    (1..=3).for_each(|shard| drop(project.run(&format!("check --shard {shard}/3 --format json -o {shard}.json"), 0)));
    assert_eq!(project.json("merge 3.json 1.json 2.json", 0), project.json("check", 0));
    assert!(project.run("merge 1.json 3.json", 2).err.contains("shard 2/3 is missing"));
    assert!(project.run("merge 1.json 2.json 2.json 3.json", 2).err.contains("twice"));
    project.run("check --shard 2/3 --filter allocator --format json -o 2.json", 0);
    assert!(project.run("merge 1.json 2.json 3.json", 2).err.contains("not shards of one run"));
    project.run("check --shard 4/3", 2);
}
