//! Carries out each operation with the call that a candle user would write for it.

use candle_core::{DType, Device::Cpu, Tensor, scalar::Scalar};
use serde::Deserialize;
use serde_json::Value;

use crate::{Names, dims::Dims, facts::DTYPES};

#[rustfmt::skip]
pub const OPERATIONS: &[&str] = &[
    "empty", "zeros", "ones", "randn", "arange", "tensor", "index", "reshape", "expand", "flatten", "transpose", "permute",
    "squeeze", "unsqueeze", "narrow", "unfold", "detach", "clone", "contiguous", "to", "repeat", "cat", "stack", "add",
    "mul", "gt", "ge", "lt", "le", "fill", "requires_grad_", "reset_peaks", "inspect", "del",
];

/// The arguments of all the operations. memspec has checked that each step has the ones that it needs.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    pub out: Option<String>,
    pub of: Vec<String>,
    dtype: Option<String>,
    device: Option<String>,
    memory_format: Option<String>,
    shape: Vec<i64>,
    values: Value,
    pub value: Value,
    pub other: Value,
    index: String,
    pub dim: Option<Dims>,
    dim0: i64,
    dim1: i64,
    dims: Vec<i64>,
    start_dim: i64,
    end_dim: Option<i64>,
    start: i64,
    length: usize,
    dimension: i64,
    size: usize,
    step: usize,
    repeats: Vec<usize>,
    pub keepdim: bool,
    pub p: Option<f32>,
    pub training: Option<bool>,
    pub normalized_shape: Vec<usize>,
    pub weight: Option<String>,
    pub bias: Option<String>,
    pub target: String,
    pub key: String,
    pub is_causal: bool,
    pub source: String,
    pub requires_grad: Option<bool>,
    pub gradient: Option<String>,
    /// candle always keeps the graph.
    #[serde(rename = "retain_graph")]
    _retain_graph: bool,
    pub lr: Option<f64>,
    pub momentum: f64,
    pub foreach: bool,
    pub fused: bool,
}

impl Arguments {
    /// Of an operation that takes one.
    fn dim(&self) -> Option<i64> {
        self.dim.as_ref()?.all().first().copied()
    }
}

pub enum Failure {
    Refused(String),
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<candle_core::Error> for Failure {
    fn from(error: candle_core::Error) -> Self {
        Self::Refused(error.to_string().lines().next().unwrap_or_default().into())
    }
}

pub fn lacks(what: &str) -> Failure {
    Failure::Unsupported(format!("candle has no {what}"))
}

pub fn carry_out(names: &Names, operation: &str, a: &Arguments) -> Result<Tensor> {
    if a.device.as_deref() == Some("cuda") {
        return Err(lacks("device in this build"));
    }
    if a.memory_format.as_ref().is_some_and(|format| format.starts_with("channels_last")) {
        return Err(lacks("channels-last format"));
    }
    let named = |name: &String| DTYPES.iter().find(|(known, _)| known == name).map(|&(_, dtype)| dtype);
    let dtype = a.dtype.as_ref().map(|name| named(name).ok_or_else(|| lacks(&format!("such dtype: {name}"))));
    let (dtype, inputs) = (dtype.transpose()?, a.of.iter().map(|name| &names[name]).collect::<Vec<_>>());
    let rank = inputs.first().map_or(0, |x| x.rank());
    Ok(match (operation, inputs.first()) {
        ("cat", _) => Tensor::cat(&inputs, axis(a.dim().unwrap_or(0), rank))?,
        ("stack", _) => Tensor::stack(&inputs, axis(a.dim().unwrap_or(0), rank + 1))?,
        (_, None) => create(operation, a, dtype.unwrap_or(DType::F32))?,
        (_, Some(x)) => transform(operation, x, a, dtype, names)?,
    })
}

fn create(operation: &str, a: &Arguments, dtype: DType) -> Result<Tensor> {
    let shape = sizes(&a.shape, |_| None)?;
    Ok(match operation {
        // candle's `empty` is unsafe, and takes the same memory.
        "empty" | "zeros" => Tensor::zeros(shape, dtype, &Cpu)?,
        "ones" => Tensor::ones(shape, dtype, &Cpu)?,
        "randn" => Tensor::zeros(shape, dtype, &Cpu)?.randn_like(0.0, 1.0)?,
        "arange" => Tensor::arange(0, shape.iter().product::<usize>() as i64, &Cpu)?.reshape(shape)?.to_dtype(dtype)?,
        "tensor" => literal(&a.values, dtype)?,
        _ => return Err(lacks(operation)),
    })
}

fn transform(operation: &str, x: &Tensor, a: &Arguments, dtype: Option<DType>, names: &Names) -> Result<Tensor> {
    let dim = |dim| axis(dim, x.rank());
    let packed = a.memory_format.as_deref() == Some("contiguous");
    let other = || a.other.as_str().and_then(|name| names.get(name));
    let number = || float(&a.other);
    Ok(match operation {
        "index" => index(x, &a.index)?,
        "reshape" if a.shape.iter().filter(|&&size| size == -1).count() > 1 => return Err(lacks("negative sizes")),
        "reshape" => {
            let rest = a.shape.iter().filter(|&&size| size >= 0).map(|&size| size as usize).product();
            x.reshape(sizes(&a.shape, |_| x.elem_count().checked_div(rest))?)?
        }
        "expand" => {
            x.expand(sizes(&a.shape, |at| x.dims().get((at + x.rank()).checked_sub(a.shape.len())?).copied())?)?
        }
        "flatten" => x.flatten(dim(a.start_dim), dim(a.end_dim.unwrap_or(-1)))?,
        "transpose" => x.transpose(dim(a.dim0), dim(a.dim1))?,
        "permute" => x.permute(a.dims.iter().map(|&at| dim(at)).collect::<Vec<_>>())?,
        "squeeze" => match a.dim() {
            Some(at) => x.squeeze(dim(at))?,
            None => (0..x.rank()).rev().try_fold(x.clone(), |x, at| x.squeeze(at))?,
        },
        "unsqueeze" => x.unsqueeze(axis(a.dim().unwrap_or(0), x.rank() + 1))?,
        "narrow" => {
            let at = dim(a.dim().unwrap_or(0));
            x.narrow(at, axis(a.start, x.dim(at)?), a.length)?
        }
        "unfold" => x.unfold(dim(a.dimension), a.size, a.step)?,
        "detach" => x.detach(),
        "clone" if packed => x.force_contiguous()?,
        "clone" => x.copy()?,
        "contiguous" => x.contiguous()?,
        "to" if packed => x.to_dtype(dtype.unwrap_or(x.dtype()))?.contiguous()?,
        "to" => x.to_dtype(dtype.unwrap_or(x.dtype()))?,
        "repeat" => x.repeat(a.repeats.clone())?,
        "add" => other().map_or_else(|| x + number(), |y| x.broadcast_add(y))?,
        "mul" => other().map_or_else(|| x * number(), |y| x.broadcast_mul(y))?,
        "gt" => other().map_or_else(|| x.gt(number()), |y| x.broadcast_gt(y))?,
        "ge" => other().map_or_else(|| x.ge(number()), |y| x.broadcast_ge(y))?,
        "lt" => other().map_or_else(|| x.lt(number()), |y| x.broadcast_lt(y))?,
        "le" => other().map_or_else(|| x.le(number()), |y| x.broadcast_le(y))?,
        "fill" => {
            let value = scalar(&literal(&a.value, x.dtype())?).map_err(|_| lacks("fill with such a value"))?;
            x.const_set(value)?;
            x.clone()
        }
        _ => return Err(lacks(operation)),
    })
}

/// Counts a negative position from the end. One that is out of range stays so, for candle to refuse.
pub fn axis(at: i64, count: usize) -> usize {
    usize::try_from(if at < 0 { at + count as i64 } else { at }).unwrap_or(count + 1)
}

/// `infer` gives the size that a -1 stands for.
fn sizes(shape: &[i64], infer: impl Fn(usize) -> Option<usize>) -> Result<Vec<usize>> {
    let size = |(at, &size): (usize, &i64)| if size == -1 { infer(at) } else { size.try_into().ok() };
    shape.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(|| lacks("negative sizes"))
}

fn float(value: &Value) -> f64 {
    let spelt = || value.as_str()?.replace('.', "").parse().ok();
    value.as_f64().or(value.as_bool().map(f64::from)).or_else(spelt).unwrap_or(f64::NAN)
}

fn literal(values: &Value, dtype: DType) -> Result<Tensor> {
    Ok(match (values.as_array(), values.as_i64()) {
        (Some(rows), _) if rows.is_empty() => Tensor::zeros(0, dtype, &Cpu)?,
        (Some(rows), _) => Tensor::stack(&rows.iter().map(|row| literal(row, dtype)).collect::<Result<Vec<_>>>()?, 0)?,
        (None, Some(whole)) => Tensor::new(whole, &Cpu)?.to_dtype(dtype)?,
        (None, None) => Tensor::new(float(values), &Cpu)?.to_dtype(dtype)?,
    })
}

fn scalar(x: &Tensor) -> Result<Scalar> {
    Ok(match x.dtype() {
        DType::U8 => Scalar::U8(x.to_scalar()?),
        DType::U32 => Scalar::U32(x.to_scalar()?),
        DType::I16 => Scalar::I16(x.to_scalar()?),
        DType::I32 => Scalar::I32(x.to_scalar()?),
        DType::I64 => Scalar::I64(x.to_scalar()?),
        DType::F8E4M3 => Scalar::F8E4M3(x.to_scalar()?),
        DType::BF16 => Scalar::BF16(x.to_scalar()?),
        DType::F16 => Scalar::F16(x.to_scalar()?),
        DType::F32 => Scalar::F32(x.to_scalar()?),
        _ => Scalar::F64(x.to_scalar()?),
    })
}

/// As candle's `i` does it, with Python's bounds.
fn index(x: &Tensor, text: &str) -> Result<Tensor> {
    let items: Vec<_> = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    let skipped = x.rank().saturating_sub(items.iter().filter(|&&item| item != "None" && item != "...").count());
    let (mut x, mut at) = (x.clone(), 0);
    for item in items {
        let bounds: Vec<Option<i64>> = item.split(':').map(|bound| bound.trim().parse().ok()).collect();
        (x, at) = match (item, &bounds[..]) {
            ("...", _) => (x, at + skipped),
            ("None", _) => (x.unsqueeze(at)?, at + 1),
            (_, &[Some(position)]) => (x.narrow(at, axis(position, x.dim(at)?), 1)?.squeeze(at)?, at),
            (_, &[start, stop] | &[start, stop, None | Some(1)]) => {
                let size = x.dim(at)? as i64;
                let clamp = |bound: i64| (if bound < 0 { bound + size } else { bound }).clamp(0, size) as usize;
                let (start, stop) = (clamp(start.unwrap_or(0)), clamp(stop.unwrap_or(size)));
                (x.narrow(at, start, stop.saturating_sub(start))?, at + 1)
            }
            _ => return Err(lacks("slices with a step")),
        };
    }
    Ok(x)
}
