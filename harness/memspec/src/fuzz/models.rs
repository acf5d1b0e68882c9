//! Moves that build and drop modules.

use memspec_reference::{DType, Location, nn::Entry};
use serde_json::{Value, json};

use super::{Builder, Dice, builder::Live};
use crate::case::Operation;

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    if let Some(module) = builder.pick(dice, |_| true).filter(|_| dice.one_in(3)) {
        builder.step(Operation::Del, &[&module]);
        return;
    }
    let location = if dice.one_in(2) { Location::Cuda } else { Location::Cpu };
    build(builder, dice, location);
}

pub(super) fn build(builder: &mut Builder, dice: &mut Dice, location: Location) -> Option<Live> {
    let on_device = location == Location::Cuda;
    let mut layers: Vec<_> = (0..=dice.below(3)).map(|_| entry(dice, on_device)).collect();
    if dice.one_in(4) {
        layers = vec![Entry { layers, repeat: Some(2), ..Entry::default() }];
    }
    if dice.one_in(4) {
        let (tokens, width) = (size(dice), size(dice));
        let embedding = layer("Embedding", json!({"num_embeddings": tokens, "embedding_dim": width}));
        layers.insert(0, Entry { name: Some("tokens".into()), ..embedding });
        layers.push(Entry {
            tied_to: Some("tokens".into()),
            ..layer("Linear", json!({"in_features": width, "out_features": tokens}))
        });
    }
    let dtype = dice.maybe(2, &[DType::Float16, DType::BFloat16, DType::Float64, DType::Float8E5M2, DType::Int8]);
    builder.step(Operation::Module { layers, dtype, device: Some(location) }, &[])
}

fn size(dice: &mut Dice) -> i64 {
    dice.pick(&[4, 8, 12, 16, 36, 64, 132, 6])
}

/// Recurrent layers stay on the host, where the reference is exact.
fn entry(dice: &mut Dice, on_device: bool) -> Entry {
    let (a, b, parts) = (size(dice), size(dice), dice.pick(&[1, 2, 2, 4]));
    let (bias, this, that) = (!dice.one_in(3), dice.one_in(3), dice.one_in(3));
    let entry = match dice.below(if on_device { 10 } else { 12 }) {
        0 => layer("Linear", json!({"in_features": a, "out_features": b * 31, "bias": bias})),
        1 => layer(
            "Embedding",
            json!({"num_embeddings": a * 97, "embedding_dim": b, "padding_idx": dice.maybe(3, &[0, -1, 400])}),
        ),
        2 | 3 => {
            let (class, rank) = dice.pick(&[("Conv2d", 2), ("Conv1d", 1), ("Conv3d", 3), ("ConvTranspose2d", 2)]);
            let kernel = if this { json!([1, 2, 3][..rank]) } else { json!(dice.between(1, 3)) };
            layer(
                class,
                json!({"in_channels": a, "out_channels": b, "kernel_size": kernel, "groups": parts, "bias": bias}),
            )
        }
        4 if that => layer("RMSNorm", json!({"normalized_shape": a, "elementwise_affine": !this})),
        4 => layer("LayerNorm", json!({"normalized_shape": [a, b], "elementwise_affine": !this, "bias": bias})),
        5 => layer("GroupNorm", json!({"num_groups": parts, "num_channels": a, "affine": !this})),
        6 => layer(
            dice.pick(&["BatchNorm1d", "BatchNorm2d"]),
            json!({"num_features": a, "affine": !this, "track_running_stats": !that}),
        ),
        7 => layer(
            "MultiheadAttention",
            json!({"embed_dim": a, "num_heads": parts, "bias": bias, "add_bias_kv": this, "kdim": that.then_some(b)}),
        ),
        8 | 9 => {
            let class = dice.pick(&["TransformerEncoderLayer", "TransformerDecoderLayer"]);
            layer(class, json!({"d_model": a, "nhead": parts, "dim_feedforward": (!this).then_some(b), "bias": bias}))
        }
        _ => {
            let class = dice.pick(&["LSTM", "GRU", "RNN"]);
            let projection = (class == "LSTM" && that).then_some(4);
            layer(
                class,
                json!({"input_size": a, "hidden_size": b, "num_layers": parts, "bias": bias, "bidirectional": this, "proj_size": projection}),
            )
        }
    };
    Entry { repeat: dice.maybe(5, &[2, 3]), ..entry }
}

fn layer(class: &str, arguments: Value) -> Entry {
    Entry {
        layer: Some(serde_json::from_value(json!({ class: arguments })).expect("the class takes these arguments")),
        ..Entry::default()
    }
}
