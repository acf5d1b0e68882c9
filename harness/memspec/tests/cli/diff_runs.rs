//! `memspec diff`, on snapshots and on the reports of `run` and `replay`.

use serde_json::{Value, json};

use crate::project::Project;

const SNAPSHOTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots");

/// A report of `run`, in which each site holds so many MiB of one kind.
fn report(sites: &[(&str, &str, u64)]) -> Value {
    let peak = sites.iter().map(|site| site.2 << 20).sum::<u64>();
    let site = |&(site, kind, mib): &(&str, &str, u64)| json!({"site": site, "bytes": mib << 20, "by_kind": {kind: mib << 20}});
    let explanation = json!({"sites": Vec::from_iter(sites.iter().map(site))});
    let device = json!({"device": 0, "fits": true, "ooms": 0, "peak_allocated": peak, "peak_reserved": peak, "explanation": explanation});
    json!({"verdict": "fits", "devices": [device]})
}

#[test]
fn a_change_is_put_down_to_its_kind_and_line_though_other_lines_have_moved() {
    let old = report(&[("a.py:3 in f > addmm", "activations", 40), ("a.py:9 in f > addmm", "activations", 60)]);
    let new = report(&[
        ("a.py:2 in f > zeros", "other", 8),
        ("a.py:4 in f > addmm", "activations", 40),
        ("a.py:10 in f > addmm", "activations", 90),
    ]);
    let project = Project::new(&[("old.json", &old.to_string()), ("new.json", &new.to_string())]);
    let out = project.run("diff old.json new.json", 1).out;
    let lines = [
        "peak_allocated 100 MiB → 138 MiB",
        "activations +30 MiB, from `a.py:10 in f` (`addmm`)\n",
        "other +8 MiB, from `a.py:2 in f`",
    ];
    assert!(lines.iter().all(|line| out.contains(line)), "{out}");
    project.run("diff old.json new.json --max-increase 38%", 0);
    project.run("diff old.json new.json --max-increase 37%", 1);
}

#[test]
fn a_run_with_no_verdict_is_never_unchanged() {
    let mut unknown = report(&[]);
    (unknown["verdict"], unknown["reason"]) = (json!("unknown"), json!("it crashed"));
    let project = Project::new(&[("a.json", &unknown.to_string())]);
    assert!(project.run("diff a.json a.json --max-increase 50%", 1).out.contains("it crashed"));
}

#[test]
fn a_snapshot_is_its_own_replay_and_running_out_is_no_saving() {
    let project = Project::new(&[]);
    for name in ["default", "out-of-memory"] {
        project.write(name, std::fs::read(format!("{SNAPSHOTS}/{name}.pickle")).unwrap());
    }
    project.run("replay default --format json --output default.json", 0);
    project.run("diff default default.json", 0);
    assert!(project.run("diff default out-of-memory --max-increase 0", 1).out.contains("it now does not fit"));
    project.run("check --filter strides --format json --output cases.json", 0);
    assert!(project.run("diff cases.json default", 2).err.contains("only with another of those"));
}

#[test]
fn a_new_line_is_not_taken_for_an_old_one_of_the_same_size() {
    let old = report(&[("a.py:20 in f", "other", 4)]);
    let new = report(&[("a.py:10 in f", "other", 4), ("a.py:20 in f", "other", 4)]);
    let project = Project::new(&[("old.json", &old.to_string()), ("new.json", &new.to_string())]);
    assert!(project.run("diff old.json new.json", 1).out.contains("other +4 MiB, from `a.py:10 in f`"));
}
