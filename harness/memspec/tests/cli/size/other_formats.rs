//! ONNX and NumPy's files. `write_others.py` beside the samples prints the figures that are expected here.

use serde_json::{Value, json};

use super::{column, project, sample};

fn totals(report: &Value) -> [&Value; 3] {
    ["tensors", "nelement", "nbytes"].map(|field| &report[field])
}

#[test]
fn arrays_of_numbers_are_tensors() {
    let size = |name| project(&[("file", sample(&format!("arrays/{name}")))]).json("size file", 0);
    assert_eq!(totals(&size("weight.npy")), [1, 15, 30]);
    assert_eq!(totals(&size("compressed.npz")), [2, 22, 86]);
    let report = size("plain.npz");
    assert_eq!(totals(&report), [2, 22, 86]);
    // Two words of three characters, each of which takes four bytes.
    assert_eq!(report["other_bytes"][0], json!({"kind": "numpy", "nbytes": 24, "largest": ["labels"]}));
}

#[test]
fn a_graph_counts_its_constants_its_branches_and_its_external_data() {
    let project =
        project(&["graphs/inside.onnx", "graphs/outside.onnx", "graphs/outside.data"].map(|it| (it, sample(it))));
    let [inside, outside] = ["inside", "outside"].map(|name| project.json(&format!("size graphs/{name}.onnx"), 0));
    for report in [&inside, &outside] {
        assert_eq!(totals(report), [4, 128 + 2 + 3 + 5, 512 + 16 + 6 + 3]);
    }
    assert_eq!(column(&outside["files"], "name"), json!(["outside.onnx", "outside.data"]));
}

#[test]
fn a_graph_that_lost_data_is_refused() {
    let (inside, outside) = (sample("graphs/inside.onnx"), sample("graphs/outside.onnx"));
    let mut escaping = outside.clone();
    let at = outside.windows(12).position(|name| name == b"outside.data").unwrap();
    escaping[at..][..3].copy_from_slice(b"../");
    let project = project(&[("cut", inside[..400].into()), ("model", outside), ("escaping", escaping)]);
    let error = |file| project.run(&format!("size {file}"), 2).err;
    assert!(error("cut").contains("cut short"));
    assert!(error("escaping").contains("outside the model's folder"));
    assert!(error("model").contains("outside.data"));
    project.write("outside.data", [0; 511]);
    assert!(error("model").contains("outside.data: the file is cut short"));
}
