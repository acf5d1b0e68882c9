//! bitsandbytes' weights. It packs two of 4 bits into each byte of a tensor of any dtype, or keeps them as `int8`, and
//! saves their scales as further tensors under names of its own.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Contents, Kind, Role, Tensor, window::Window};

/// Follows a weight's name in that of the tensor whose data is its [`State`], as JSON.
const STATE: &str = ".quant_state.bitsandbytes__";
const MAX_STATE_BYTES: u64 = 4096;
/// The weights in the widest element that they can be packed into.
const MAX_PER_ELEMENT: u64 = 16;

/// What a file says of one packed weight.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct State {
    pub quant_type: String,
    /// As it was before it was packed.
    pub shape: Vec<u64>,
}

/// Reads the states among the tensors from `first` on. `data` gives a storage's bytes, where they can be had.
///
/// A state tells only whether the last packed element is full, so one that cannot be read is done without. On a server
/// each costs a request, so weights of one size whose states have one length share the first.
pub(super) fn read_states<'a>(contents: &mut Contents, first: usize, data: impl Fn(usize) -> Option<Window<'a>>) {
    let tensors = &contents.tensors[first..];
    let states = tensors.iter().filter_map(|tensor| Some((tensor.name.rsplit_once(STATE)?.0, tensor)));
    let states: HashMap<_, _> = states.collect();
    let mut known = HashMap::new();
    for weight in tensors {
        let Some(&tensor) = states.get(&*weight.name) else { continue };
        let state = known.entry((weight.nbytes, tensor.nbytes, tensor.name.rsplit('.').next())).or_insert_with(|| {
            let text = data(tensor.view.storage)?.peek(tensor.nbytes.min(MAX_STATE_BYTES)).ok()?;
            serde_json::from_slice::<State>(&text).ok().filter(|state| state.shape.len() <= 8)
        });
        contents.packed.extend(state.clone().map(|state| (weight.name.clone(), state)));
    }
}

/// Turns packed weights into tensors of as many elements as they stand for. Their scales get the weight's name and
/// dtype, and no elements. A weight and its scales may have come from different shards.
pub fn recognize(tensors: &mut [Tensor], states: &HashMap<String, State>) {
    let mut dtypes: HashMap<_, _> =
        states.iter().map(|(name, state)| (name.clone(), short(&state.quant_type))).collect();
    for tensor in &*tensors {
        if let Some((weight, dtype)) = tensor.name.rsplit_once(STATE) {
            dtypes.insert(weight.into(), short(dtype));
        }
    }
    // A layer of 8 bits has its scales beside its weight. In a whole module they are in the weight, or in a state.
    let mut rows = HashMap::new();
    for (at, tensor) in tensors.iter().enumerate() {
        if let Some(layer) = tensor.name.strip_suffix("SCB").filter(|layer| layer.is_empty() || layer.ends_with('.')) {
            let layer = layer.strip_suffix("weight.").or(layer.strip_suffix("state.")).unwrap_or(layer);
            rows.insert(format!("{layer}weight"), at);
        }
    }
    let mut scales = HashMap::new();
    for tensor in tensors.iter_mut() {
        if let Some(dtype) = dtypes.get(&tensor.name) {
            let room = tensor.nbytes.saturating_mul(2);
            let said = states.get(&tensor.name).and_then(|state| super::nelement("", &state.shape).ok());
            tensor.nelement = said.filter(|&said| said <= room && room - said < MAX_PER_ELEMENT).unwrap_or(room);
            mark(tensor, dtype);
        } else if let Some(&at) = rows.get(&tensor.name).filter(|_| tensor.view.dtype == "int8") {
            scales.insert(at, tensor.name.clone());
            dtypes.insert(tensor.name.clone(), "int8".into());
            mark(tensor, "int8");
        }
    }
    for (at, tensor) in tensors.iter_mut().enumerate() {
        let weight = scales.get(&at).map(String::as_str).or_else(|| weight_of(&tensor.name));
        if let Some((weight, dtype)) = weight.and_then(|weight| dtypes.get_key_value(weight)) {
            (tensor.name, tensor.nelement) = (weight.clone(), 0);
            mark(tensor, dtype);
        }
    }
}

/// A whole module reaches a weight or its scales by these names too, which ties nothing.
pub fn is_own_alias(name: &str) -> bool {
    ["weight.data", "weight.CB", "state.CB", "state.SCB"].iter().any(|end| name.ends_with(end))
}

/// The weight that a tensor of this name would belong to.
fn weight_of(name: &str) -> Option<&str> {
    let ends = [".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map", "_format"];
    let in_state = name.rsplit_once(".quant_state.").map(|(weight, _)| weight);
    in_state.or_else(|| ends.iter().find_map(|end| name.strip_suffix(end)))
}

fn mark(tensor: &mut Tensor, dtype: &str) {
    (tensor.kind, tensor.role, tensor.view.dtype) = (Kind::Packed, Role::Fixed, dtype.into());
}

fn short(dtype: &str) -> String {
    format!("{dtype:.16}")
}
