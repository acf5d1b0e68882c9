//! Reads facts off burn's tensors and pools. Its pools keep no peaks, and do not say where a block lies.

use burn_dispatch::DispatchTensor;
use burn_tensor::{DType, Device, Tensor, TensorData};
use serde_json::{Map, Value, json};

use crate::{
    generics::{with_kind, with_rank},
    operations::training,
    primitive::{
        Primitive::{self, Device as OnDevice, Host},
        type_of,
    },
    refusals::{Stop, burn},
    request::DTYPES,
    storages::{Storages, pools},
};

pub const ALL: [&str; 18] = [
    "shape",
    "strides",
    "offset",
    "dtype",
    "contiguous",
    "nelement",
    "element_size",
    "nbytes",
    "storage_nbytes",
    "block_size",
    "values",
    "requested",
    "allocated",
    "reserved",
    "requires_grad",
    "host_allocated",
    "peak_host_allocated",
    "rss_growth",
];

pub fn find(wanted: &[String], subject: Option<&DispatchTensor>, gpu: Option<&Device>, storages: &Storages) -> Value {
    let pools = gpu.and_then(pools);
    let find = |fact: &str| {
        Some(match (fact, &pools) {
            ("requested", Some(pools)) => json!(pools.bytes_in_use - storages.rounding()),
            ("allocated", Some(pools)) => json!(pools.bytes_in_use + pools.bytes_padding),
            ("reserved", Some(pools)) => json!(pools.bytes_reserved),
            ("host_allocated", _) => json!(storages.host_bytes()),
            ("peak_host_allocated", _) => json!(storages.peak_host_bytes),
            _ => of_tensor(fact, subject?, storages)?,
        })
    };
    wanted.iter().filter_map(|fact| Some((fact.clone(), find(fact)?))).collect::<Map<_, _>>().into()
}

fn of_tensor(fact: &str, tensor: &DispatchTensor, storages: &Storages) -> Option<Value> {
    let x = Primitive::of(tensor);
    let nelement = || x.shape().iter().try_fold(1_usize, |count, &size| count.checked_mul(size));
    let is_named = |dtype: DType| dtype == x.dtype() || (dtype.is_bool() && x.dtype().is_bool());
    Some(match (fact, &x) {
        ("shape", _) => json!(x.shape()),
        ("strides", Host(x)) => json!(x.layout().strides()),
        ("strides", OnDevice(x)) => json!(x.meta.strides().to_vec()),
        ("offset", Host(x)) => json!(x.layout().start_offset()),
        ("offset", OnDevice(x)) => json!(x.handle.offset_start.unwrap_or(0) / x.dtype.size() as u64),
        ("contiguous", Host(x)) => json!(x.is_contiguous()),
        ("contiguous", OnDevice(x)) => json!(x.is_contiguous()),
        ("dtype", _) => json!(DTYPES.iter().find(|&&(_, dtype)| is_named(dtype))?.0),
        ("requires_grad", _) => json!(training::is_tracked(tensor)),
        ("nelement", _) => json!(nelement()?),
        ("element_size", _) => json!(x.dtype().size()),
        ("nbytes", _) => json!(nelement()?.checked_mul(x.dtype().size())?),
        ("storage_nbytes", _) => json!(storages.under(&x)?.nbytes),
        ("block_size", _) => json!(storages.under(&x)?.block_size?),
        ("values", _) => match read(tensor) {
            Ok(data) => values(&data),
            Err(Stop::Refused(why) | Stop::Unsupported(why)) => json!({"unsupported": why}),
        },
        _ => return None,
    })
}

fn read(tensor: &DispatchTensor) -> Result<TensorData, Stop> {
    let (rank, dtype) = type_of(tensor);
    with_rank!(D = rank => with_kind!(K = dtype => burn(|| Tensor::<D, K>::from_dispatch(tensor.clone()).into_data())))
}

fn values(data: &TensorData) -> Value {
    let float = |value: f64| match value {
        f64::INFINITY => json!(".inf"),
        f64::NEG_INFINITY => json!("-.inf"),
        _ if value.is_nan() => json!(".nan"),
        _ => json!(value),
    };
    match data.dtype() {
        dtype if dtype.is_float() => data.iter().map(float).collect(),
        dtype if dtype.is_int() => data.iter::<i64>().collect(),
        _ => data.iter::<u64>().collect(),
    }
}
