//! `--output` and `--snapshot` replace nothing but an earlier result.

use std::{fs, os::unix::fs::symlink};

use crate::project::{Project, Ran, batch};

fn safetensors(name: &str) -> Vec<u8> {
    let header = format!(r#"{{"{name}":{{"dtype":"F32","shape":[4],"data_offsets":[0,16]}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 16]].concat()
}

fn project() -> Project {
    let project = Project::new(&[
        ("cases/batch.yaml", &batch("batch", 8)),
        ("model/model.safetensors.index.json", r#"{"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}"#),
        ("train.py", "print('mine')"),
        (
            "README.md",
            "# Memory\n\n```\nFITS on a simulated t4\n1 case on reference: 1 passed, 0 failed, 0 unsupported\n```\n",
        ),
        ("results.json", r#"{"version":1,"verdict":"mine"}"#),
        ("page.html", "<!DOCTYPE html><title>mine</title>"),
    ]);
    for name in ["a", "b"] {
        project.write(&format!("model/{name}.safetensors"), safetensors(name));
    }
    project.write("run.pickle", include_bytes!("../snapshots/default.pickle"));
    project.run("check --bless --format json --output report.json", 0);
    project
}

fn golden(project: &Project) -> String {
    let entry = fs::read_dir(project.path("golden")).unwrap().next().unwrap().unwrap();
    format!("golden/{}", entry.file_name().display())
}

#[test]
fn a_file_of_the_users_is_refused_by_any_path_whether_or_not_it_is_read() {
    let project = project();
    let golden = golden(&project);
    let files =
        ["model/a.safetensors", "cases/batch.yaml", &golden, "train.py", "README.md", "results.json", "page.html"];
    for (number, file) in files.into_iter().enumerate() {
        let (soft, before) = (format!("soft-{number}"), fs::read(project.path(file)).unwrap());
        symlink(file, project.path(&soft)).unwrap();
        for command in ["size model/b.safetensors -o OUT", "check -o OUT", "run --snapshot OUT -- true"] {
            for output in [file, &soft] {
                let err = project.run(&command.replace("OUT", output), 2).err;
                assert!(err.contains(&format!("writing {output} would destroy")), "{command}: {err}");
            }
        }
        assert_eq!(fs::read(project.path(file)).unwrap(), before, "{file}");
    }
}

#[test]
fn an_earlier_result_is_refused_where_it_is_an_input_or_of_the_other_sort() {
    let project = project();
    fs::hard_link(project.path("report.json"), project.path("hard")).unwrap();
    let before = [project.read("report.json").into_bytes(), fs::read(project.path("run.pickle")).unwrap()];
    for command in [
        "merge report.json -o hard",
        "diff golden report.json -o cases/../report.json",
        "replay run.pickle -o run.pickle",
        "run --snapshot report.json -- true",
    ] {
        assert!(project.run(command, 2).err.contains("would destroy"), "{command}");
    }
    assert_eq!(["report.json", "run.pickle"].map(|file| fs::read(project.path(file)).unwrap()), before);
}

#[test]
fn every_result_can_be_replaced_by_the_next() {
    let project = project();
    project.write("cases/more.yaml", batch("more", 9));
    project.run("check --format json -o failed.json", 1);
    let formats = [
        ("check", "text json junit markdown html github"),
        ("check cases --verbose", "text github"),
        ("diff report.json failed.json", "text json markdown html"),
        ("diff report.json report.json", "text json markdown html"),
        ("size model", "text json markdown"),
        ("replay run.pickle", "text json html"),
        ("replay run.pickle --capacity 100MiB", "text json"),
        ("tune run.pickle", "text json"),
        ("fuzz --target reference --programs 2", "text json"),
        ("bench cases/more.yaml", "text json markdown"),
    ];
    let each =
        formats.iter().flat_map(|(command, all)| all.split(' ').map(move |it| format!("{command} --format {it}")));
    let shells = ["bash", "zsh", "fish", "elvish", "powershell"].map(|shell| format!("completions {shell}"));
    project.write("out", "");
    for command in each.chain(shells).chain(["schema case", "schema report", "schema"].map(String::from)) {
        let before = project.read("out");
        let ran = Ran::of(&mut project.memspec(&format!("{command} -o out")));
        assert!(ran.status < 2 && project.read("out") != before, "{command}: {}\n{before:.300}", ran.err);
    }
}

#[test]
fn a_golden_that_has_just_been_blessed_is_refused() {
    let project = project();
    let golden = golden(&project);
    let blessed = project.read(&golden);
    fs::remove_file(project.path(&golden)).unwrap();
    project.run(&format!("check --bless -o {golden}"), 2);
    assert_eq!(project.read(&golden), blessed);
}

#[test]
fn an_earlier_report_is_replaced_even_beside_the_inputs() {
    let project = project();
    for command in ["size model -o model/size.txt", "check cases -o cases/report.txt", "check -o /dev/null"].repeat(2) {
        project.run(command, 0);
    }
}

#[test]
fn two_options_cannot_write_one_file() {
    let err = Project::new(&[]).run("run --output out --snapshot ./out -- true", 2).err;
    assert!(err.contains("which this command also uses"), "{err}");
}
