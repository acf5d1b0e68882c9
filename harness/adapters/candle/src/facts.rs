//! Reads facts off candle's tensors.

use std::collections::HashMap;

use candle_core::{CpuStorage, DType, Storage, Tensor};
use serde_json::{Value, json};

use crate::Names;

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
    "host_allocated",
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
pub fn find(fact: &str, subject: Option<&Tensor>, names: &Names) -> Value {
    if fact == "host_allocated" {
        let storages: HashMap<_, _> = names.values().map(|x| (storage_id(x), storage_nbytes(x))).collect();
        return json!(storages.into_values().sum::<Option<usize>>());
    }
    let Some(x) = subject else { return Value::Null };
    match fact {
        "shape" => json!(x.dims()),
        "strides" => json!(x.stride()),
        "offset" => json!(x.layout().start_offset()),
        "dtype" => json!(DTYPES.iter().find(|(_, dtype)| *dtype == x.dtype()).map(|(name, _)| name)),
        "contiguous" => json!(x.is_contiguous()),
        "nelement" => json!(x.elem_count()),
        "element_size" => json!(x.dtype().size_in_bytes()),
        "nbytes" => json!(x.elem_count().checked_mul(x.dtype().size_in_bytes())),
        "storage_nbytes" => json!(storage_nbytes(x)),
        "values" => values(x).unwrap_or_else(|error| json!({"unsupported": error.to_string()})),
        _ => Value::Null,
    }
}

/// The address of the storage itself. That of its data would be the same for all empty storages.
pub fn storage_id(x: &Tensor) -> usize {
    std::ptr::from_ref::<Storage>(&x.storage_and_layout().0).addr()
}

fn storage_nbytes(x: &Tensor) -> Option<usize> {
    use CpuStorage::*;
    let Storage::Cpu(storage) = &*x.storage_and_layout().0 else { return None };
    let length = match storage {
        U8(data) => data.len(),
        U32(data) => data.len(),
        I16(data) => data.len(),
        I32(data) => data.len(),
        I64(data) => data.len(),
        F8E4M3(data) => data.len(),
        BF16(data) => data.len(),
        F16(data) => data.len(),
        F32(data) => data.len(),
        F64(data) => data.len(),
        _ => return None,
    };
    Some(length * x.dtype().size_in_bytes())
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
