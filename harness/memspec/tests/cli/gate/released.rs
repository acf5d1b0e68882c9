//! Goldens and reports that memspec 0.1.0 and 0.2.0 wrote still open and pass.

use std::{fs, path::Path};

use super::{FORMATS, has};
use crate::project::{Project, Ran};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

fn copy(release: &str, folders: &[&str], project: &Project) {
    for folder in folders {
        let files = fs::read_dir(Path::new(RELEASED).join(release).join(folder)).unwrap();
        for file in files.map(|entry| entry.unwrap().path()).filter(|file| file.is_file()) {
            project.write(&format!("{folder}{}", file.file_name().unwrap().display()), fs::read(&file).unwrap());
        }
    }
}

fn released() -> Project {
    let project = Project::new(&[]);
    copy("", &["", "cases/", "golden/"], &project);
    let snapshot = Path::new(RELEASED).join("../../../../cases/workloads/growing_batches.pickle");
    project.write("run.pickle", fs::read(snapshot).unwrap());
    project
}

fn second_release() -> Project {
    let project = released();
    copy("0.2.0", &["", "golden/"], &project);
    project
}

#[test]
fn the_report_and_the_goldens_of_the_second_release_open_whole() {
    let project = second_release();
    for format in FORMATS {
        project.run(&format!("merge report.json --format {format}"), 0);
    }
    let written: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    assert_eq!(project.json("merge report.json", 0), written);
    assert_eq!(project.run("diff golden report.json", 0).out, "0 cases changed, 5 unchanged\n");
    has(&project.run("check --filter replay --filter tensors", 0).out, &["0 cases changed, 4 unchanged"]);
}

#[test]
fn its_reports_render_merge_and_compare() {
    let project = released();
    for format in FORMATS {
        let whole = project.run(&format!("merge report.json --format {format}"), 0).out;
        assert_eq!(project.run(&format!("merge 1.json 2.json --format {format}"), 0).out, whole);
    }
    let written: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    assert_eq!(project.json("merge report.json", 0), written);
    assert_eq!(project.run("diff golden report.json", 0).out, "0 cases changed, 5 unchanged\n");
}

#[test]
fn its_timing_reports_open_whole() {
    let project = released();
    let opened = memspec::timing::Timings::parse(project.read("timing.json").as_bytes()).unwrap();
    assert_eq!(serde_json::to_string_pretty(&opened).unwrap() + "\n", project.read("timing.json"));
    project.write("golden/timing.json", project.read("timing.json"));
    assert_eq!(project.run("diff golden timing.json", 0).out, "0 timings changed, 12 within the noise\n");
}

#[test]
fn its_goldens_pass_and_blessing_them_again_is_no_change() {
    let project = released();
    has(&project.run("check --filter replay --filter tensors", 0).out, &["0 cases changed, 4 unchanged"]);
    project.commit();
    project.run("check --filter replay --filter tensors --bless", 0);
    has(&project.read("golden/replay.yaml.golden"), &[r#""fits": true"#, r#""fits": false"#]);
    for sides in ["HEAD golden", "golden HEAD", "report.json golden"] {
        has(&project.run(&format!("diff {sides}"), 0).out, &["0 cases changed, 5 unchanged"]);
    }
}

#[test]
fn an_error_that_its_golden_could_not_record_is_not_tolerated_with_other_figures() {
    let project = released();
    project.write("cases/replay.yaml", project.read("cases/replay.yaml").replace("80MiB", "70MiB"));
    has(&project.run("check --filter replay --max-increase 2%", 1).out, &["does not fit", "before: not recorded"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn its_golden_of_a_script_passes() {
    for project in [released(), second_release()] {
        has(&Ran::of(&mut project.with_python(project.memspec("check"))).with_status(0).out, &["5 unchanged"]);
    }
}
