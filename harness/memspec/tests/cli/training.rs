//! Blocks, checkpoints and optimizers in a case file. `cases/training` holds their figures.

use crate::project::Project;

const WEIGHT: &str = "steps:\n  - randn: {out: w, shape: [4], requires_grad: true}\n";

fn with_weight(steps: &str) -> Project {
    Project::new(&[("cases/a.yaml", &format!("{WEIGHT}  - {steps}"))])
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (step, cause) in [
        ("no_grad", "the block has no steps"),
        ("end", "unknown operation `end`"),
        ("autocast: {steps: [inspect]}", "`device` is missing"),
        ("clone: {out: y, of: w, requires_grad: true}", "only a new tensor takes `requires_grad`"),
        ("step: w", "`step` needs an optimizer, and `w` is a tensor"),
        ("forward: {of: w, module: w}", "`forward` needs a module"),
        ("activation_checkpoint: {out: y, steps: [exp: {out: z, of: w}]}", "one of the checkpoint's steps makes"),
        ("activation_checkpoint: {out: y, steps: [exp: {out: y, of: v}]}", "unknown name `v`"),
        ("activation_checkpoint: {out: y, steps: [{exp: {out: y, of: w}, expect: {nbytes: 16}}]}", "take no `expect`"),
        (
            "activation_checkpoint: {out: y, steps: [exp: {out: z, of: w}, exp: {out: y, of: z}]}\n  - del: z",
            "name `z`",
        ),
    ] {
        let err = with_weight(step).run("check", 2).err;
        assert!(err.contains(cause), "{step}: {err}");
    }
}

#[test]
fn what_is_not_modelled_is_unsupported() {
    for step in [
        "repeat: {of: w, repeats: [2]}",
        "clone: {out: y, of: w}\n  - index: {out: y, of: y, index: ':2'}\n  - add_: {of: y, other: 1}",
        "sum: {out: y, of: w}\n  - autocast: {device: cpu, steps: [backward: y]}",
        "zeros: {out: y, shape: [2], dtype: int64}\n  - sum: y",
    ] {
        assert_eq!(with_weight(step).json("check", 1)["cases"][0]["outcome"], "unsupported", "{step}");
    }
}

#[test]
fn a_long_sum_on_the_device_is_approximate() {
    let is_approximate = |count: u64| {
        let steps = format!("zeros: {{out: x, shape: [{count}], device: cuda}}\n  - sum: x");
        with_weight(&steps).json("check", 0)["cases"][0]["approximate"].is_string()
    };
    assert_eq!([130_560, 130_561].map(is_approximate), [false, true]);
}

#[test]
fn a_graph_may_be_deeper_than_the_stack() {
    let chain = "loop: {times: 20000, steps: [activation_checkpoint: {out: w, steps: [exp: {out: w, of: w}]}]}";
    with_weight(&format!("{chain}\n    expect: {{growth: {}}}", (20_000 - 2) * 16)).run("check", 0);
}
