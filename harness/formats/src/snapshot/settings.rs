//! The `allocator_settings` of a snapshot.

use super::RecordedSettings;
use crate::pickle::{Id, Pickle, Value};

pub(super) fn read(pickle: &Pickle, settings: Id) -> RecordedSettings {
    let field = |name| pickle.field(settings, name).map_or(Value::None, |id| pickle.get(id));
    let mut values = Vec::new();
    // No limit is written as -1.
    if let Value::Int(bytes @ 1..) = field("max_split_size") {
        values.push(("max_split_size_mb", (bytes >> 20).to_string()));
    }
    if let Value::Float(share) = field("garbage_collection_threshold")
        && share > 0.0
    {
        values.push(("garbage_collection_threshold", share.to_string()));
    }
    if field("expandable_segments") == Value::Bool(true) {
        values.push(("expandable_segments", "True".into()));
    }
    let divisions = pickle
        .field(settings, "roundup_power2_divisions")
        .and_then(|id| pickle.dict(id))
        .into_iter()
        .flat_map(|dict| dict.iter());
    let divisions = divisions.filter_map(|(from, count)| Some((pickle.text(from)?, pickle.int(count)?))).take(64);
    let divisions: Vec<(u64, _)> = divisions.filter_map(|(from, count)| Some((from.parse().ok()?, count))).collect();
    if divisions.iter().any(|&(_, count)| count > 0) {
        let list: Vec<_> = divisions.iter().map(|(from, count)| format!("{from}:{count}")).collect();
        values.push(("roundup_power2_divisions", format!("[{}]", list.join(","))));
    }
    let names = ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"];
    let text = names.into_iter().find_map(|name| pickle.text(pickle.field(settings, name)?)).unwrap_or_default();
    RecordedSettings { text: text.into(), values }
}
