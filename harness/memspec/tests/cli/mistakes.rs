//! A mistake in a file gives exit status 2 and a message with its line.

use crate::{project::Project, snapshot};

const WHOLE_FILES: [&str; 20] = [
    "name: a\nstep:\n  - empty_cache",
    "name: a\nsteps: []",
    "steps: {zeros: {out: x}}",
    "steps: [inspect]\n---\nsteps: [inspect]",
    "name: a\nname: b\nsteps: [inspect]",
    "steps:\n\t- inspect",
    "steps: [inspect",
    "- inspect",
    "device: cuda\nsteps: [inspect]",
    "device: {capacity: 24G}\nsteps: [inspect]",
    "device: {ties: newest}\nsteps: [inspect]",
    "device:\n  alloc_conf: max_split_size:128\nsteps: [inspect]",
    "device:\n  alloc_conf: expandable_segments:true\nsteps: [inspect]",
    "device:\n  alloc_conf: backend:cudaMallocAsync\nsteps: [inspect]",
    "pytorch: 2.9\nsteps: [inspect]",
    "pytorch: 2.8\ndevice:\n  alloc_conf: large_segment_size_mb:32\nsteps: [inspect]",
    "optional: maybe\nsteps: [inspect]",
    "device:\n  <<: 4GiB\nsteps: [inspect]",
    "name: a",
    "name:\u{a0}a\nsteps: [inspect]",
];

/// Each follows a step that binds `weights`.
const STEPS: [&str; 48] = [
    "zeroes: {out: x, shape: [1]}",
    "zeros: {out: x, shap: [1]}",
    "zeros: {otu: x, shape: [1]}",
    "zeros: {out: x}",
    "zeros: {out: x, shape: 4}",
    "zeros: {out: x, shape: [1.5]}",
    "zeros: {out: x, shape: [1,024]}",
    "zeros:\n      out: x\n      shape: [1]\n      dtype: flaot32",
    "zeros: {out: x, shape: [1], device: gpu}",
    "zeros:\n      out: x\n      shape: [1]\n      expect: {nbytes: 4}",
    "zeros: {out: x, shape: [1]}\n    expcet: {nbytes: 4}",
    "zeros: {out: x, shape: [1], device: pinned}",
    "zeros: {out: x, shape: [1], device: meta, pin_memory: true}",
    "to: {out: x, of: weights, pin_memory: true}",
    "sparse_coo_tensor: {out: x, of: weights, shape: [4]}",
    "expect: {nbytes: 4}",
    "inspect: weights\n    expect:",
    "inspect: weights\n    expect: {n_bytes: 4}",
    "inspect: weights\n    expect: {nbytes: 4,000,000}",
    "inspect: weights\n    expect: {nbytes: 2M}",
    "inspect: weights\n    expect: {nbytes: {min: 8, max: 4}}",
    "inspect: weights\n    expect: {parameters: 4}",
    "inspect: weights\n    expect: {shares: [bias]}",
    "inspect: weights\n    expect: {error: oom}",
    "empty_cache:\n    expect: {nbytes: 4}",
    "clone: {out: x, of: weigths}",
    "clone: {out: x}",
    "clone: {out: 7B, of: weights}",
    "index: {out: x, of: weights, index: 0, 1}",
    "inspect: weights\n    expect: {nbytes: {min: 1, max: }}",
    "module: {out: m, layers: [{layer: Flatten}]}",
    "del: [weights, weights]",
    "fill: {out: x, of: weights, value: 1}",
    "view: {out: x, of: weights}",
    "view: {out: x, of: weights, shape: [5]}\n    expect: {error: invalid, nbytes: 4}",
    "index: {out: x, of: weights, index: '[0, 1]'}",
    "alloc: {out: x, bytes: 1, stream: -1}",
    "module: {out: m, layers: [{layer: Liner}]}",
    "module: {out: m, layers: [{layer: RMSNorm, normalized_shape: 4, repaet: 2}]}",
    "module: {out: m, layers: [{layer: RMSNorm, normalized_shape: 4, tied_to: tokens}]}",
    "module: {out: m, layers: []}\n  - clone: {out: x, of: m}",
    "script: {path: train.py, gpu: a100}",
    "script: {path: train.py, assume: [train.py=true]}",
    "script: {gpu: t4}",
    "script: {path: train.py, command: [python, train.py]}",
    "script: {command: []}",
    "script: {command: cd src && python train.py}",
    "script: {command: SIZE=1 python train.py}",
];

#[test]
fn each_mistake_is_named_with_its_line() {
    let steps = STEPS.map(|step| format!("steps:\n  - zeros: {{out: weights, shape: [4]}}\n  - {step}"));
    let project = Project::new(&[]);
    let messages = WHOLE_FILES.into_iter().chain(steps.iter().map(String::as_str)).map(|text| {
        project.write("a.yaml", text);
        project.run("check a.yaml", 2).err
    });
    snapshot!("mistakes", messages.collect::<String>());
}

#[test]
fn every_file_with_a_mistake_is_named_and_nothing_runs() {
    let project = Project::new(&[
        ("cases/a.yaml", "steps: [a]"),
        ("cases/b.yaml", "steps: [inspect]"),
        ("cases/c.yaml", "steps: [c]"),
    ]);
    let ran = project.run("check", 2);
    assert!(ran.out.is_empty() && ran.err.contains("a.yaml:1") && ran.err.contains("c.yaml:1"));
}
