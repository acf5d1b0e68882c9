//! Input past a stated limit is refused with status 2, within seconds of processor time and a gigabyte of memory.

#![cfg(target_os = "linux")]

use std::fs::File;

use crate::project::{Project, Ran};

#[track_caller]
fn refuses(project: &Project, words: &str) {
    let error =
        Ran::of(&mut project.limited("ulimit -v 1000000; ulimit -t 20", "check a.yaml --jobs 2")).with_status(2).err;
    assert!(error.contains(words), "{error}");
}

#[track_caller]
fn refuses_text(text: &str, words: &str) {
    refuses(&Project::new(&[("a.yaml", text)]), words);
}

#[test]
fn a_file_that_is_too_large() {
    let project = Project::new(&[]);
    File::create(project.path("a.yaml")).unwrap().set_len(100 << 30).unwrap();
    refuses(&project, "at most 128 MiB");
}

#[test]
fn nesting_that_is_too_deep() {
    for (open, close) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
        for depth in [200, 5_000_000] {
            refuses_text(&format!("about:\n  {}0{}", open.repeat(depth), close.repeat(depth)), "a.yaml:2: nesting");
        }
    }
}

#[test]
fn aliases_that_expand_too_far() {
    let level = |level: usize| format!("k{level}: &k{level} [{}]\n", vec![format!("*k{}", level - 1); 9].join(", "));
    refuses_text(&format!("k0: &k0 [0]\n{}", (1..12).map(level).collect::<String>()), "aliases expand");
    refuses_text(&format!("a: &a [{}]\nb: [{}]\n", "0, ".repeat(5000), "*a, ".repeat(5000)), "aliases expand");
    refuses_text(&format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(5000)), "aliases expand");
}

#[test]
fn too_many_dimensions() {
    let zeros = |rank| format!("steps:\n  - zeros: {{out: x, shape: [{}]}}\n", "1, ".repeat(rank));
    Project::new(&[("a.yaml", &zeros(1024))]).run("check a.yaml", 0);
    refuses_text(&zeros(100_000), "a.yaml:2: a tensor may have at most 1024 dimensions");
    refuses_text(&(zeros(1024) + "  - unsqueeze: {of: x, dim: 0}"), "a.yaml:3: a tensor may have at most 1024");
}

#[test]
fn too_many_layers() {
    let layer = |repeat| format!("{{layer: RMSNorm, normalized_shape: 1, repeat: {repeat}}}");
    let recurrent = "{layer: GRU, input_size: 1, hidden_size: 1, num_layers: 1e12}".into();
    for entry in [layer("1e15"), format!("{{repeat: 1e5, layers: [{}]}}", layer("1e5")), recurrent] {
        refuses_text(
            &format!("optional: true\nsteps: [module: {{layers: [{entry}]}}]"),
            "a.yaml:2: a module may have at most",
        );
    }
}

#[test]
fn too_many_values() {
    let counting = "steps:\n  - arange: {out: x, shape: [1e10]}\n";
    refuses_text(&format!("{counting}    expect: {{values: [1]}}"), "a.yaml:3: at most 67108864 values");
    let masking = "  - gt: {out: mask, of: x, other: 5}\n  - masked_select: {of: x, mask: mask}";
    refuses_text(&format!("{counting}{masking}"), "a.yaml:4: at most 67108864 values");
}

#[test]
fn too_many_tensors() {
    let entry = |n: u64| format!(r#""m.{n}.w":{{"dtype":"F16","shape":[2],"data_offsets":[{},{}]}}"#, 4 * n, 4 * n + 4);
    let header = format!("{{{}}}", Vec::from_iter((0..1_000_001).map(entry)).join(","));
    let project = Project::new(&[]);
    project.write(
        "a.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; 4_000_004]].concat(),
    );
    let error = Ran::of(&mut project.limited("ulimit -v 1000000", "size a.safetensors")).with_status(2).err;
    assert!(error.contains("more tensors than the limit of 1000000"), "{error}");
}
