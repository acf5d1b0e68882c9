//! The golden gate, and blessing.

use std::fs;

use crate::{
    project::{Project, batch},
    snapshot,
};

const GOLDEN: &str = "golden/train/step.yaml.golden";

fn blessed() -> Project {
    let step = batch("forward", 1024) + &batch("backward", 2048);
    let project = Project::new(&[("cases/train/step.yaml", &step), ("cases/eval.yaml", &batch("eval", 256))]);
    project.run("check --bless", 0);
    project
}

#[test]
fn a_golden_is_readable_and_ignores_what_is_not_memory() {
    let project = blessed();
    snapshot!("golden", project.read(GOLDEN));
    project
        .write("cases/train/step.yaml", format!("# Reordered.\n{}{}", batch("backward", 2048), batch("forward", 1024)));
    project.write(GOLDEN, project.read(GOLDEN).replace('\n', "\r\n"));
    project.run("check", 0);
}

#[test]
fn growing_a_tensor_fails_the_gate_until_it_is_blessed() {
    let project = blessed();
    project.write("cases/eval.yaml", batch("eval", 512));
    snapshot!("gate", project.run("check", 1).out);
    project.run("check cases", 0);
    project.run("check cases --golden golden", 1);
    project.run("check --bless", 0);
    project.run("check", 0);
}

#[test]
fn a_tolerance_lets_small_growth_and_any_shrinking_through() {
    let project = Project::new(&[("cases/a.yaml", &batch("a", 1000))]);
    project.run("check --bless", 0);
    project.write("cases/a.yaml", batch("a", 1020));
    // Two tensors grow by 20 rows of 4 KiB each.
    for (tolerance, status) in [("2%", 0), ("1.9%", 1), ("160KiB", 0), ("163839", 1), ("lots", 2)] {
        project.run(&format!("check --max-increase {tolerance}"), status);
    }
    project.write("cases/a.yaml", batch("a", 900));
    project.run("check", 1);
    project.run("check --max-increase 0", 0);
}

#[test]
fn a_missing_or_orphaned_golden_fails_whatever_the_tolerance() {
    let project = blessed();
    project.write("cases/new.yaml", batch("new", 1));
    assert!(project.run("check --max-increase 100%", 1).out.contains("has no golden"));
    project.run("check --bless", 0);
    project.write("cases/train/step.yaml", batch("forward", 1024));
    assert!(project.run("check --max-increase 100%", 1).out.contains("ORPHANED backward"));
    project.run("check --shard 1/2", 1);
}

#[test]
fn blessing_removes_orphans_and_nothing_else() {
    let project = blessed();
    project.write("golden/notes.md", "mine");
    fs::remove_dir_all(project.path("cases/train")).unwrap();
    project.run("check", 1);
    project.run("check --bless", 0);
    assert!(!project.path("golden/train").exists());
    assert_eq!(project.read("golden/notes.md"), "mine");
    project.run("check", 0);
}

#[test]
fn a_part_of_the_suite_neither_misses_nor_removes_the_rest() {
    let project = blessed();
    let whole = || project.read(GOLDEN) + &project.read("golden/eval.yaml.golden");
    let before = whole();
    let parts = |suite: &str| {
        ["--filter forward", "--shard 1/2"]
            .map(|part| format!("{suite} {part}"))
            .into_iter()
            .chain([format!("{suite}/train"), format!("./{suite}/train/step.yaml")])
    };
    for suite in ["cases", "renamed"] {
        fs::rename(project.path("cases"), project.path(suite)).unwrap();
        for part in parts(suite) {
            project.run(&format!("check {part} --golden golden"), 0);
            project.run(&format!("check {part} --golden golden --bless"), 0);
            assert_eq!(whole(), before, "{part}");
        }
    }
}

#[test]
fn another_suite_is_not_blessed_over_the_default_folder() {
    let project = blessed();
    project.write("scratch/a.yaml", batch("a", 1));
    project.run("check scratch --bless", 2);
    project.run("check", 0);
}

#[test]
fn a_failing_case_blesses_nothing() {
    let project = blessed();
    let before = project.read("golden/eval.yaml.golden");
    project.write("cases/eval.yaml", batch("eval", 1) + "    expect: {allocated: 1}\n");
    assert!(project.run("check --bless", 1).err.contains("nothing was blessed"));
    assert_eq!(project.read("golden/eval.yaml.golden"), before);
}

#[test]
fn a_write_that_fails_replaces_no_golden() {
    let project = blessed();
    let before = project.read("golden/eval.yaml.golden");
    project.write("cases/eval.yaml", batch("eval", 1));
    project.write("cases/zoo/a.yaml", batch("a", 1));
    project.write("golden/zoo", "a file where a folder has to go");
    project.run("check --bless", 2);
    assert_eq!(project.read("golden/eval.yaml.golden"), before);
    assert_eq!(fs::read_dir(project.path("golden")).unwrap().count(), 3);
}

/// A limit on the size of files stands for the disk. Its signal kills memspec in mid-write, unless it is ignored.
#[cfg(unix)]
#[test]
fn a_full_disk_or_a_killed_blessing_leaves_every_golden_whole() {
    let project = blessed();
    let goldens = || ["eval", "train/step"].map(|name| project.read(&format!("golden/{name}.yaml.golden")));
    let before = goldens();
    project.write("cases/eval.yaml", batch("eval", 1));
    project.write("cases/train/step.yaml", (0..50).map(|case| batch(&format!("case-{case}"), 1)).collect::<String>());
    for (limits, status) in [("trap '' XFSZ; ulimit -f 4", Some(2)), ("ulimit -c 0; ulimit -f 4", None)] {
        assert_eq!(project.limited(limits, "check --bless").output().unwrap().status.code(), status);
        assert_eq!(goldens(), before);
    }
    project.run("check --bless", 0);
    project.run("check", 0);
}

#[test]
fn a_damaged_golden_is_mended_by_blessing_but_a_newer_one_is_left_alone() {
    let project = blessed();
    let sound = project.read(GOLDEN);
    project.write(GOLDEN, format!("<<<<<<< HEAD\n{sound}"));
    assert!(project.run("check", 2).err.contains(GOLDEN));
    project.run("check --bless --filter forward", 2);
    project.run("check --bless", 0);
    assert_eq!(project.read(GOLDEN), sound);
    project.write(GOLDEN, sound.replace("\"version\": 1", "\"version\": 2"));
    assert!(project.run("check --bless", 2).err.contains("version 2"));
}

#[test]
fn blessing_a_new_subfolder_spares_the_goldens_beside_it() {
    for suite in ["cases", "suite"] {
        let project = Project::new(&[]);
        ["a", "b", "c"].iter().for_each(|name| project.write(&format!("{suite}/{name}.yaml"), batch(name, 1)));
        project.run(&format!("check {suite} --golden golden --bless"), 0);
        ["a", "b", "c"].iter().for_each(|name| project.write(&format!("{suite}/v2/{name}.yaml"), batch(name, 2)));
        fs::remove_file(project.path(&format!("{suite}/c.yaml"))).unwrap();
        let before = project.read("golden/a.yaml.golden");
        project.run(&format!("check {suite}/v2 --golden golden --bless"), 0);
        assert_eq!(project.read("golden/a.yaml.golden"), before);
        assert!(project.path("golden/v2/a.yaml.golden").exists() && project.path("golden/c.yaml.golden").exists());
    }
}

#[test]
fn keys_do_not_depend_on_the_folders_above_the_project() {
    let project = Project::new(&[("cases/project/memory/a.yaml", &batch("a", 1))]);
    let mut bless = project.memspec("check memory --golden golden --bless");
    crate::project::Ran::of(bless.current_dir(project.path("cases/project"))).with_status(0);
    assert!(project.path("cases/project/golden/a.yaml.golden").exists());
}

#[test]
fn the_built_in_suite_says_so_and_removes_no_golden() {
    let project = blessed();
    fs::rename(project.path("cases"), project.path("mislaid")).unwrap();
    assert!(project.run("check --golden golden --bless", 0).out.contains("built-in cases"));
    assert!(project.path(GOLDEN).exists());
}

#[test]
fn a_tolerance_sees_growth_under_the_peak_and_none_in_fewer_steps() {
    let gate = |before: &str, after: &str, status| {
        let case = |steps| format!("steps: [alloc: {{out: big, bytes: 1GiB}}, del: big, {steps}]");
        let project = Project::new(&[("cases/a.yaml", &case(before))]);
        project.run("check --bless", 0);
        project.write("cases/a.yaml", case(after));
        project.run("check --max-increase 2%", status).out
    };
    assert!(
        gate("alloc: {out: x, bytes: 2MiB}", "alloc: {out: renamed, bytes: 900MiB}", 1).contains("2 MiB → 900 MiB")
    );
    gate("alloc: {out: x, bytes: 2MiB}, del: x, alloc: {out: x, bytes: 100MiB}", "alloc: {out: x, bytes: 100MiB}", 0);
    let pair = |a, b| format!("alloc: {{out: a, bytes: {a}}}, alloc: {{out: b, bytes: {b}}}");
    assert!(gate(&pair("100MiB", "2MiB"), &pair("101MiB", "800MiB"), 1).contains("`alloc b`"));
}
