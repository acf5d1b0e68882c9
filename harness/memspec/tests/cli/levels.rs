//! `--level`, in reports, lists and goldens.

use crate::project::Project;

const CASES: &str = "
name: strides
steps: [{zeros: {out: x, shape: [1, 4]}, expect: {nbytes: 16, strides: [4, 1]}}]
---
name: bytes
steps: [{zeros: {out: x, shape: [4], device: cuda}, expect: {nbytes: 16}}]
";

#[test]
fn every_format_names_the_level() {
    let project = Project::new(&[("cases/a.yaml", CASES)]);
    assert_eq!(project.json("check", 0).get("level"), None);
    assert_eq!(project.json("check --level observable", 0)["level"], "observable");
    let remark = "on reference at the observable level: 2 passed";
    for (format, words) in
        [("text", remark), ("markdown", remark), ("html", remark), ("junit", r#"name="level" value="observable""#)]
    {
        let out = project.run(&format!("check --level observable --format {format}"), 0).out;
        assert!(out.contains(words), "{out}");
    }
    assert!(project.run("check --level observable", 0).out.contains("excused: 1 expectation of what PyTorch does"));
    assert!(project.run("check --level observable --verbose", 0).out.contains("excused at line 3: strides"));
    assert!(project.run("check --level loose", 2).err.contains("exact, observable"));
    assert_eq!(project.json("fuzz --level observable --programs 4", 0)["level"], "observable");
}

#[test]
fn reports_of_different_levels_are_not_merged() {
    let project = Project::new(&[("cases/a.yaml", CASES)]);
    for (file, options) in [("1", "1/2 --level observable"), ("2", "2/2 --level observable"), ("exact", "2/2")] {
        project.write(file, project.json(&format!("check --shard {options}"), 0).to_string());
    }
    assert_eq!(project.json("merge 1 2", 0)["level"], "observable");
    assert!(project.run("merge 1 exact", 2).err.contains("different levels"));
}

#[test]
fn a_known_difference_can_be_of_one_level() {
    let list = "- why: Another stride.\n  cases: {a.yaml: [strides]}\n";
    let project = Project::new(&[("cases/a.yaml", CASES), ("both.yaml", list)]);
    project.write("exact.yaml", format!("{list}  level: exact\n"));
    assert!(project.run("check --known exact.yaml", 1).out.contains("it passes, but is listed"));
    project.run("check --known exact.yaml --level observable", 0);
    assert!(project.run("check --known both.yaml --level observable", 1).out.contains("it passes, but is listed"));
}

#[test]
fn a_targets_pools_are_held_to_its_own_goldens_and_not_to_anothers() {
    let project = Project::new(&[("cases/a.yaml", CASES)]);
    project.run("check --level observable --bless", 0);
    let other_pools = project.read("golden/a.yaml.golden").replace("2097152", "4096");
    project.write("golden/a.yaml.golden", &other_pools);
    project.run("check --level observable", 1);

    let anothers = other_pools.replace(r#""version": 1,"#, r#""version": 1, "target": "another","#);
    project.write("golden/a.yaml.golden", &anothers);
    project.run("check --level observable", 0);
    project.run("check --filter bytes", 1);
    project.write("golden/a.yaml.golden", anothers.replace(r#""storage_nbytes": 16"#, r#""storage_nbytes": 32"#));
    project.run("check --level observable", 1);
}
