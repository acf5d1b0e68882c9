//! Quantized weights. Each layer here is a `Linear(256, 64)`, in the shapes that its library saves.

use serde_json::{Value, json};

use super::{of_entries, project, sample};
use crate::project::Project;

const WEIGHTS: u64 = 256 * 64;

type Layer = &'static [(&'static str, &'static str, &'static [u64])];

const GPTQ: Layer = &[
    ("fc.qweight", "I32", &[24, 64]),
    ("fc.qzeros", "I32", &[2, 6]),
    ("fc.scales", "F16", &[2, 64]),
    ("fc.g_idx", "I32", &[256]),
];
const AWQ: Layer = &[("fc.qweight", "I32", &[256, 8]), ("fc.qzeros", "I32", &[2, 8]), ("fc.scales", "F16", &[2, 64])];
const COMPRESSED: Layer =
    &[("fc.weight_packed", "I32", &[64, 32]), ("fc.weight_scale", "F16", &[64, 2]), ("fc.weight_shape", "I64", &[2])];
const NVFP4: Layer =
    &[("fc.weight", "U8", &[64, 128]), ("fc.weight_scale", "F8_E4M3", &[64, 16]), ("fc.weight_scale_2", "F32", &[])];
const MXFP4: Layer = &[("fc.up_proj_blocks", "U8", &[1, 64, 8, 16]), ("fc.up_proj_scales", "U8", &[1, 64, 8])];
const FP8: Layer = &[("fc.weight", "F8_E4M3", &[64, 256]), ("fc.weight_scale_inv", "F32", &[1, 2])];
const ONNX_RUNTIME: Layer = &[("fc_Q4", "U8", &[64, 8, 16]), ("fc_scales", "F32", &[64, 8])];

fn model(layer: Layer, config: &Value) -> Project {
    let entries = layer.iter().map(|&(name, dtype, shape)| {
        let bits: u64 = dtype[1..].trim_end_matches("_E4M3").parse().unwrap();
        (name, dtype, shape.into(), shape.iter().product::<u64>() * bits / 8)
    });
    project(&[
        ("m/model.safetensors", of_entries(entries)),
        ("m/config.json", json!({"quantization_config": config}).to_string().into()),
    ])
}

#[test]
fn packed_weights_count_as_weights() {
    let scheme = |bits, size| json!({"weights": {"num_bits": bits, "group_size": size}});
    let config = json!({"config_groups": {"a": scheme(8, 128), "b": scheme(4, 128)}});
    for layer in [GPTQ, AWQ, COMPRESSED, NVFP4, MXFP4, FP8, ONNX_RUNTIME] {
        assert_eq!(model(layer, &config).json("size m", 0)["nelement"], WEIGHTS, "{layer:?}");
    }
}

#[test]
fn each_of_mlxs_layers_has_its_own_bits() {
    let project = project(&["mlx-packed/model.safetensors", "mlx-packed/config.json"].map(|name| (name, sample(name))));
    for path in ["mlx-packed", "mlx-packed/model.safetensors"] {
        let report = project.json(&format!("size {path}"), 0);
        // Two of Linear(64, 4), and the bias of one.
        assert_eq!([&report["nelement"], &report["nbytes"]], [2 * 256 + 4, 400]);
    }
}

#[test]
fn a_cast_unpacks_floats_and_leaves_integers() {
    for layer in [MXFP4, FP8] {
        let report = model(layer, &Value::Null).json("size m --dtype bfloat16 --optimizer sgd", 0);
        assert_eq!([&report["cast"]["nbytes"], &report["training"]["parameters"]], [2 * WEIGHTS, WEIGHTS]);
    }
    let report = model(GPTQ, &Value::Null).json("size m --dtype float32", 0);
    assert_eq!(report["cast"]["nbytes"], report["nbytes"]);
}

#[test]
fn training_packed_weights_is_refused() {
    for (layer, method) in [(GPTQ, "gptq"), (FP8, "fp8")] {
        let error = model(layer, &json!({"quant_method": method})).run("size m --optimizer adamw", 2).err;
        assert!(error.contains(&format!("weights that `{method}` packed cannot be trained")), "{error}");
    }
}

#[test]
fn a_packing_that_cannot_be_told_is_named() {
    let project = model(&[("fc.codes", "I16", &[64, 32])], &json!({"quant_method": "aqlm"}));
    assert!(project.run("size m", 0).out.contains("not that of the weights: `aqlm` packed"));
    project.run("size m --optimizer adamw", 2);
}
