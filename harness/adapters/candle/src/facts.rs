//! Reads facts off candle's tensors.

use candle_core::{DType, Tensor};
use serde_json::{Value, json};

use crate::storages::{self, Storages};

pub const NAMES: &[&str] = &[
    "shape",
    "strides",
    "offset",
    "dtype",
    "contiguous",
    "nelement",
    "element_size",
    "nbytes",
    "storage_nbytes",
    "values",
    "requires_grad",
    "host_allocated",
    "peak_host_allocated",
    "rss_growth",
];

/// By PyTorch's names.
pub const DTYPES: [(&str, DType); 10] = [
    ("uint8", DType::U8),
    ("uint32", DType::U32),
    ("int16", DType::I16),
    ("int32", DType::I32),
    ("int64", DType::I64),
    ("float8_e4m3fn", DType::F8E4M3),
    ("bfloat16", DType::BF16),
    ("float16", DType::F16),
    ("float32", DType::F32),
    ("float64", DType::F64),
];

/// Null for a fact that there is no telling. memspec measures `rss_growth` itself.
pub fn find(fact: &str, subject: Option<&Tensor>, storages: &Storages) -> Value {
    let x = match (fact, subject) {
        ("host_allocated", _) => return json!(storages.bytes),
        ("peak_host_allocated", _) => return json!(storages.peak),
        (_, Some(x)) => x,
        (_, None) => return Value::Null,
    };
    match fact {
        "shape" => json!(x.dims()),
        "strides" => json!(x.stride()),
        "offset" => json!(x.layout().start_offset()),
        "dtype" => json!(DTYPES.iter().find(|(_, dtype)| *dtype == x.dtype()).map(|(name, _)| name)),
        "contiguous" => json!(x.is_contiguous()),
        "nelement" => json!(x.elem_count()),
        "element_size" => json!(x.dtype().size_in_bytes()),
        "nbytes" => json!(x.elem_count().checked_mul(x.dtype().size_in_bytes())),
        "storage_nbytes" => json!(storages::data(x).1),
        "requires_grad" => json!(x.track_op()),
        "values" => values(x).unwrap_or_else(|error| json!({"unsupported": error.to_string()})),
        _ => Value::Null,
    }
}

fn values(x: &Tensor) -> candle_core::Result<Value> {
    if x.elem_count() == 0 {
        return Ok(json!([]));
    }
    let flat = x.flatten_all()?;
    if x.dtype().is_int() {
        return Ok(json!(flat.to_dtype(DType::I64)?.to_vec1::<i64>()?));
    }
    let spell = |value: f64| match value {
        f64::INFINITY => json!(".inf"),
        f64::NEG_INFINITY => json!("-.inf"),
        _ if value.is_nan() => json!(".nan"),
        _ => json!(value),
    };
    // Converting float8 straight to float64 overflows candle's stack.
    let flat = if x.dtype() == DType::F8E4M3 { flat.to_dtype(DType::F32)? } else { flat };
    Ok(flat.to_dtype(DType::F64)?.to_vec1()?.into_iter().map(spell).collect())
}
