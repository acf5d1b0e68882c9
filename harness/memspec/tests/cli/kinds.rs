//! Where the reference has no exact answer about a sparse, meta or sub-byte tensor, it says so.

use serde_json::Value;

use crate::project::Project;

const START: &str = "steps:
  - ones: {out: dense, shape: [2, 2]}
  - to_sparse: {out: s, of: dense}
  - to: {out: meta, of: dense, device: meta}
";

fn report(steps: &str, status: i32) -> Value {
    Project::new(&[("a.yaml", &format!("{START}  - {steps}"))]).json("check a.yaml", status)["cases"][0].take()
}

#[test]
fn what_is_not_modelled_is_unsupported() {
    for steps in [
        "transpose: {out: t, of: s, dim0: 0, dim1: 1}",
        "add: {out: t, of: dense, other: s}",
        "to: {out: t, of: s, device: meta}",
        "unsqueeze: {out: t, of: dense, dim: 0}\n  - to_sparse_csr: {out: t, of: t}",
        "as_strided: {out: t, of: meta, shape: [5], strides: [1]}",
        "zeros: {out: t, shape: [1], dtype: int4}\npytorch: 2.11",
    ] {
        assert_eq!(report(steps, 1)["outcome"], "unsupported", "{steps}");
    }
}

#[test]
fn a_question_with_no_answer_fails() {
    for (steps, why) in [
        ("inspect: s\n    expect: {strides: [0, 0]}", "several parts"),
        ("inspect: dense\n    expect: {nnz: 4}", "only a sparse tensor"),
        ("inspect: meta\n    expect: {values: [1, 1, 1, 1]}", "has no values"),
        ("randn: {out: t, shape: [4]}\n  - to_sparse: t", "undefined"),
        ("indices: {out: i, of: s}\n  - fill: {of: i, value: 2}\n  - to_dense: s", "out of range"),
    ] {
        let case = report(steps, 1);
        assert!(case["failures"][0]["message"].as_str().is_some_and(|message| message.contains(why)), "{case}");
    }
}

#[test]
fn a_conversion_with_temporaries_on_the_device_is_approximate() {
    let case = report("to: {out: t, of: dense, device: cuda}\n  - to_sparse: {out: t, of: t}\n    expect: {nnz: 4}", 0);
    assert!(case["approximate"].as_str().is_some_and(|cause| cause.contains("temporaries")), "{case}");
}

#[test]
fn the_lines_of_pytorch_keep_the_new_arguments() {
    for (step, line) in [
        ("ones: {shape: [1], pin_memory: true}", r#"torch.ones([1], device="cpu", pin_memory=True)"#),
        ("module: {layers: [], device: meta}", r#"with torch.device("meta"): nn.Sequential().to(device="meta")"#),
        ("to_sparse: {of: dense, sparse_dim: 1}", "dense.to_sparse(sparse_dim=1)"),
    ] {
        assert_eq!(report(step, 0)["steps"][3]["code"], line);
    }
}
