//! Quantized weights other than bitsandbytes'. Each is a tensor of a narrow or packed dtype, with scales beside it whose
//! names tell the packing.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{Kind, Role, Tensor};

struct Packing {
    /// For a model whose configuration names none.
    method: &'static str,
    /// How the weight's name ends. Its scales have the same name with another end.
    weight: &'static str,
    /// How the name of the weight's dtype begins.
    dtypes: &'static [&'static str],
    /// One of these must be there.
    scales: &'static [&'static str],
    others: &'static [&'static str],
    bits: Bits,
    /// Whether a cast unpacks it, as transformers does with these where it has no kernel.
    kind: Kind,
}

enum Bits {
    Always(u64),
    /// Each scale has a zero point in `qzeros`, which is packed like the weights.
    AsZeroPoints,
    Configured,
}

#[rustfmt::skip]
const PACKINGS: [Packing; 12] = {
    use {Bits::*, Kind::{Blocks, Packed}};
    const fn row(
        method: &'static str, weight: &'static str, dtypes: &'static [&'static str],
        scales: &'static [&'static str], others: &'static [&'static str], bits: Bits, kind: Kind,
    ) -> Packing {
        Packing { method, weight, dtypes, scales, others, bits, kind }
    }
    const LINEAR: &[&str] = &[
        "weight_scale", "weight_zero_point", "weight_shape", "weight_g_idx", "weight_global_scale",
        "input_scale", "input_zero_point", "input_global_scale", "activation_scale",
    ];
    [
        row("gptq or awq", "qweight", &["int32"], &["scales"], &["qzeros", "g_idx"], AsZeroPoints, Packed),
        row("mlx", "weight", &["uint32"], &["scales"], &["biases", "global_scale"], Configured, Packed),
        row("compressed-tensors", "weight_packed", &["int32", "uint8"], &["weight_scale"], LINEAR, Configured, Packed),
        row("nvfp4", "weight", &["uint8"], &["weight_scale_2"], LINEAR, Always(4), Packed),
        row("int8", "weight", &["int8"], &["weight_scale", "weight_scales"], LINEAR, Always(8), Packed),
        row("mxfp4", "blocks", &["uint8"], &["scales"], &[], Always(4), Blocks),
        row("fp8", "weight", &["float8"], &["weight_scale_inv", "weight_scale"], LINEAR, Always(8), Blocks),
        row("onnxruntime", "_quantized", &["int8", "uint8"], &["_scale"], &["_zero_point"], Always(8), Packed),
        row("onnxruntime", "_Q2", &["uint8"], &["_scales"], &["_zero_points"], Always(2), Packed),
        row("onnxruntime", "_Q4", &["uint8"], &["_scales"], &["_zero_points"], Always(4), Packed),
        row("onnxruntime", "_Q8", &["uint8"], &["_scales"], &["_zero_points"], Always(8), Packed),
        // The experts of a mixture, in one tensor.
        row("fp8", "proj", &["float8"], &["proj_scale_inv", "proj_scale"], &["proj_activation_scale"], Always(8), Blocks),
    ]
};

/// The weights that one method packed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packed {
    pub method: String,
    /// There is no count where nothing tells how many bits a weight has.
    pub weights: Option<u64>,
    /// With the scales.
    pub nbytes: u64,
    pub scale_bytes: u64,
    pub is_unpacked_by_cast: bool,
}

impl Packed {
    /// Of tensors that were recognized, among which the scales have no elements.
    pub fn of<'a>(method: &str, tensors: impl Iterator<Item = &'a Tensor> + Clone) -> Self {
        let sum = |figure: fn(&Tensor) -> u64| tensors.clone().map(figure).fold(0, u64::saturating_add);
        Self {
            method: format!("{method:.40}"),
            weights: Some(sum(|tensor| tensor.nelement)).filter(|&weights| weights > 0),
            nbytes: sum(|tensor| tensor.nbytes),
            scale_bytes: sum(|tensor| if tensor.nelement == 0 { tensor.nbytes } else { 0 }),
            is_unpacked_by_cast: tensors.clone().next().is_some() && tensors.clone().all(|it| it.kind == Kind::Blocks),
        }
    }
}

/// Whether [`recognize`] could make anything of this tensor.
pub fn may_be_packed(tensor: &Tensor) -> bool {
    let is_narrow = ["int8", "uint8", "int16", "int32", "uint32", "float8"].iter();
    matches!(tensor.kind, Kind::Float | Kind::Other)
        && tensor.view.shape.len() > 1
        && is_narrow.into_iter().any(|dtype| tensor.view.dtype.starts_with(dtype))
}

/// Turns packed weights into tensors of as many elements as they stand for, and their scales into tensors of none.
/// `config` is the model's `config.json`, which names its layers without `prefix`.
pub fn recognize(tensors: &mut [Tensor], config: &Value, prefix: &str) -> Vec<Packed> {
    let sections =
        [&config["quantization_config"], &config["text_config"]["quantization_config"], &config["quantization"]];
    let config = sections.into_iter().find(|section| section.is_object()).unwrap_or(&Value::Null);
    let named = config["quant_method"].as_str();
    let (mut known, mut unknown) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for Layer { packing, weight, scales, bits } in layers(tensors, config, prefix) {
        let method = named.unwrap_or(packing.method);
        let Some(bits) = bits else {
            unknown.push(method);
            continue;
        };
        let dtype = if bits == 8 && tensors[weight].nbytes == tensors[weight].nelement {
            tensors[weight].view.dtype.clone()
        } else {
            format!("{bits}-bit")
        };
        for at in scales.into_iter().chain([weight]) {
            let tensor = &mut tensors[at];
            tensor.nelement = if at == weight { tensor.nbytes.saturating_mul(8) / bits } else { 0 };
            (tensor.kind, tensor.view.dtype) = (packing.kind, dtype.clone());
            if packing.kind == Kind::Packed {
                tensor.role = Role::Fixed;
            }
            known.entry(method).or_default().push(at);
        }
    }
    unknown.extend(named.filter(|_| known.is_empty() && !tensors.iter().any(|it| it.kind == Kind::Packed)));
    let known = known.into_iter().map(|(method, all)| Packed::of(method, all.iter().map(|&at| &tensors[at])));
    known.chain(unknown.first().map(|method| Packed::of(method, [].iter()))).collect()
}

/// A weight and its scales, by their places among the tensors.
struct Layer {
    packing: &'static Packing,
    weight: usize,
    scales: Vec<usize>,
    bits: Option<u64>,
}

fn layers(tensors: &[Tensor], config: &Value, prefix: &str) -> Vec<Layer> {
    let places: HashMap<_, _> = tensors.iter().enumerate().map(|(at, tensor)| (&*tensor.name, at)).collect();
    let layer = |weight: usize, packing: &'static Packing| {
        let tensor = &tensors[weight];
        let stem = tensor.name.strip_suffix(packing.weight)?;
        packing.dtypes.iter().find(|&dtype| tensor.view.dtype.starts_with(dtype))?;
        let beside = |end: &&str| places.get(&*format!("{stem}{end}")).copied();
        let groups = tensors[packing.scales.iter().find_map(beside)?].nelement;
        let bits_per_group = |tensor: &Tensor| tensor.nbytes.saturating_mul(8).checked_div(groups);
        let bits = match packing.bits {
            Bits::Always(bits) => Some(bits),
            Bits::AsZeroPoints => beside(&"qzeros").and_then(|zeros| bits_per_group(&tensors[zeros])),
            Bits::Configured => {
                let name = stem.strip_prefix(prefix).unwrap_or(stem).trim_end_matches('.');
                configured_bits(config, name, bits_per_group(tensor)?)
            }
        };
        let mut scales = Vec::from_iter(packing.scales.iter().chain(packing.others).filter_map(beside));
        scales.sort_unstable();
        scales.dedup();
        Some(Layer { packing, weight, scales, bits: bits.filter(|bits| (1..=8).contains(bits)) })
    };
    let weights = (0..tensors.len()).filter(|&at| may_be_packed(&tensors[at]));
    weights.filter_map(|weight| PACKINGS.iter().find_map(|packing| layer(weight, packing))).collect()
}

/// MLX has a scheme for the model and others for single layers. compressed-tensors has several, for layers that match
/// patterns, so the answer is the one that agrees with this layer's shapes.
fn configured_bits(config: &Value, layer: &str, bits_per_group: u64) -> Option<u64> {
    let schemes = match config["config_groups"].as_object() {
        Some(groups) => Vec::from_iter(groups.values().map(|group| &group["weights"])),
        None => vec![config.get(layer).filter(|own| own.is_object()).unwrap_or(config)],
    };
    let mut agreeing = schemes.into_iter().filter_map(|scheme| {
        let bits = scheme["bits"].as_u64().or(scheme["num_bits"].as_u64())?;
        scheme["group_size"].as_u64().is_none_or(|size| size.saturating_mul(bits) == bits_per_group).then_some(bits)
    });
    agreeing.next().filter(|&first| agreeing.all(|bits| bits == first))
}
