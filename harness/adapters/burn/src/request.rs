//! memspec's requests, as far as they can be put to burn.

use burn_tensor::{BoolStore, DType};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    dims::Dims,
    refusals::{Stop, unsupported},
};

pub const DTYPES: [(&str, DType); 13] = [
    ("float64", DType::F64),
    ("float32", DType::F32),
    ("float16", DType::F16),
    ("bfloat16", DType::BF16),
    ("int64", DType::I64),
    ("int32", DType::I32),
    ("int16", DType::I16),
    ("int8", DType::I8),
    ("uint64", DType::U64),
    ("uint32", DType::U32),
    ("uint16", DType::U16),
    ("uint8", DType::U8),
    // Each device stores it in its own way, whichever is asked for.
    ("bool", DType::Bool(BoolStore::Native)),
];

pub enum Request {
    Start,
    Locate,
    Step(Step, Vec<String>),
}

pub struct Step {
    pub out: Option<String>,
    pub of: Vec<String>,
    pub operation: Operation,
    /// The input that may be taken by value.
    pub gives_up: Option<String>,
}

/// An argument that is not here, such as `memory_format`, makes its step unsupported.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    Empty(Creation),
    Zeros(Creation),
    Ones(Creation),
    Randn(Creation),
    Arange(Creation),
    Tensor {
        values: Value,
        dtype: Option<String>,
        device: Option<String>,
    },
    Alloc {
        bytes: usize,
    },
    Index {
        index: String,
    },
    Reshape {
        shape: Vec<i64>,
    },
    Expand {
        shape: Vec<i64>,
    },
    Flatten {
        start_dim: Option<i64>,
        end_dim: Option<i64>,
    },
    Transpose {
        dim0: i64,
        dim1: i64,
    },
    Permute {
        dims: Vec<i64>,
    },
    Squeeze {
        dim: Option<i64>,
    },
    Unsqueeze {
        dim: i64,
    },
    Narrow {
        dim: i64,
        start: usize,
        length: usize,
    },
    Unfold {
        dimension: i64,
        size: usize,
        step: usize,
    },
    Detach {},
    Clone {},
    To {
        dtype: Option<String>,
        device: Option<String>,
    },
    Repeat {
        repeats: Vec<usize>,
    },
    Cat {
        dim: Option<i64>,
    },
    Stack {
        dim: Option<i64>,
    },
    Add {
        other: Value,
    },
    Mul {
        other: Value,
    },
    Gt {
        other: Value,
    },
    Ge {
        other: Value,
    },
    Lt {
        other: Value,
    },
    Le {
        other: Value,
    },
    LogicalNot {},
    MaskedSelect {
        mask: String,
    },
    Matmul {
        other: String,
    },
    Sum(Reduction),
    Mean(Reduction),
    Softmax {
        dim: i64,
    },
    Relu {},
    Gelu {},
    Exp {},
    Dropout {
        p: Option<f64>,
        training: Option<bool>,
    },
    LayerNorm {
        normalized_shape: Vec<usize>,
        weight: Option<String>,
        bias: Option<String>,
    },
    Embedding {
        weight: String,
    },
    CrossEntropy {
        target: String,
    },
    ScaledDotProductAttention {
        key: String,
        value: String,
        is_causal: Option<bool>,
    },
    #[serde(rename = "requires_grad_")]
    RequiresGrad {
        requires_grad: Option<bool>,
    },
    Backward {
        retain_graph: Option<bool>,
    },
    Grad {},
    ZeroGrad {},
    Inspect {},
    Del {},
    EmptyCache {},
    Synchronize {},
    ResetPeaks {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    pub shape: Vec<usize>,
    pub dtype: Option<String>,
    pub device: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reduction {
    pub dim: Option<Dims>,
    pub keepdim: Option<bool>,
}

impl Operation {
    /// The names that it reads beside `of`, if it is one of those that compute.
    pub fn operands(&self) -> Option<Vec<&String>> {
        use Operation::*;
        Some(match self {
            Sum(_) | Mean(_) | Softmax { .. } | Relu {} | Gelu {} | Exp {} | Dropout { .. } => vec![],
            Matmul { other: name } | Embedding { weight: name } | CrossEntropy { target: name } => vec![name],
            LayerNorm { weight, bias, .. } => weight.iter().chain(bias).collect(),
            ScaledDotProductAttention { key, value, .. } => vec![key, value],
            _ => return None,
        })
    }
}

impl Request {
    pub fn parse(line: &str) -> Result<Self, Stop> {
        let mut request: Map<String, Value> = serde_json::from_str(line).expect("a request is a JSON object");
        let mut take = |key| request.remove(key);
        match (take("step"), take("start"), take("locate")) {
            (Some(step), ..) => Ok(Self::Step(Step::parse(step, read(take("gives_up")))?, read(take("facts")))),
            (_, Some(_), _) => Ok(Self::Start),
            (.., Some(_)) => Ok(Self::Locate),
            _ => unsupported("the adapter does not know this request"),
        }
    }
}

impl Step {
    fn parse(step: Value, gives_up: Option<String>) -> Result<Self, Stop> {
        let step: std::collections::BTreeMap<String, Map<String, Value>> = read(Some(step));
        let (name, mut arguments) = step.into_iter().next().expect("a step has an operation");
        let (out, of) = (read(arguments.remove("out")), read(arguments.remove("of")));
        match serde_json::from_value(json!({&name: arguments})) {
            Ok(operation) => Ok(Self { out, of, operation, gives_up }),
            Err(error) if error.to_string().starts_with("unknown variant") => {
                unsupported(format!("burn has no `{name}`"))
            }
            Err(error) => unsupported(format!(
                "burn's `{name}` cannot take this: {}",
                error.to_string().split(',').next().unwrap_or_default()
            )),
        }
    }

    pub fn subject(&self) -> Option<&String> {
        self.out.as_ref().or(self.of.first().filter(|_| self.of.len() == 1))
    }
}

fn read<T: Default + for<'de> Deserialize<'de>>(value: Option<Value>) -> T {
    value.map_or_else(T::default, |value| serde_json::from_value(value).expect("memspec keeps to its protocol"))
}

pub fn dtype(name: Option<&str>) -> Result<DType, Stop> {
    let name = name.unwrap_or("float32");
    let found = DTYPES.iter().find(|(known, _)| *known == name);
    found.map_or_else(|| unsupported(format!("burn has no such dtype: {name}")), |&(_, dtype)| Ok(dtype))
}

/// A number in a step, which may be a truth or one of the strings for infinities and NaN.
#[derive(Clone, Copy)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    pub fn of(value: &Value) -> Result<Self, Stop> {
        Ok(match (value.as_i64().or(value.as_bool().map(i64::from)), value.as_str()) {
            (Some(int), _) => Self::Int(int),
            (_, Some(".inf")) => Self::Float(f64::INFINITY),
            (_, Some("-.inf")) => Self::Float(f64::NEG_INFINITY),
            (_, Some(".nan")) => Self::Float(f64::NAN),
            _ if value.is_f64() => Self::Float(value.as_f64().unwrap_or_default()),
            _ => return unsupported(format!("the adapter cannot give burn the number {value}")),
        })
    }
}
