//! Lists the tensors in a file of torch.save, safetensors or GGUF. Only headers are read, never the tensors' data.

mod gguf;
mod index;
mod objects;
mod safetensors;
mod sniff;
mod torch;

use std::io::{self, Read, Seek, SeekFrom};

pub use index::Index;
use serde::Serialize;

use crate::pickle;

/// The most that is read of one file.
pub const MAX_HEADER_BYTES: u64 = 256 << 20;
/// The most tensors in one file.
pub const MAX_TENSORS: usize = 1_000_000;
const MAX_DIMENSIONS: usize = 64;

/// Tells the format from the file's first bytes, whatever its name.
pub fn read(file: &mut (impl Read + Seek)) -> Result<Contents> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(sniff::LENGTH).read_to_end(&mut start)?;
    let length = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    match sniff::format(&start).map_err(Error::Foreign)? {
        Format::Safetensors => safetensors::read(file, length),
        Format::Gguf => gguf::read(file, length),
        Format::TorchZip => torch::read_zip(file),
        Format::TorchLegacy => torch::read_legacy(file, length),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Safetensors,
    Gguf,
    TorchZip,
    /// What torch.save wrote before PyTorch 1.6.
    TorchLegacy,
}

/// What one file holds, in the order in which its library loads it.
#[derive(Debug, Clone, PartialEq)]
pub struct Contents {
    pub format: Format,
    /// A tied weight is here under each of its names.
    pub tensors: Vec<Tensor>,
    /// The bytes of each storage.
    pub storages: Vec<u64>,
    /// What the figures leave out, or count in a way that could surprise.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    /// In a nested checkpoint, the keys that lead to it, joined by dots.
    pub name: String,
    pub view: View,
    pub nelement: u64,
    pub nbytes: u64,
    pub kind: Kind,
    pub role: Role,
}

/// Two tensors with equal views are one tensor.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct View {
    /// An index into [`Contents::storages`].
    pub storage: usize,
    /// PyTorch's name, or the format's where PyTorch has none.
    pub dtype: String,
    pub shape: Vec<u64>,
    /// In elements, as the offset is. Only torch.save records them.
    pub strides: Vec<u64>,
    pub offset: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Real floating-point numbers that PyTorch can cast.
    Float,
    /// GGUF's quantized blocks, which stand for such numbers.
    Blocks,
    Other,
}

/// What a tensor is for, as far as the file tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A state dict does not tell parameters from buffers.
    Unknown,
    Parameter,
    /// A buffer or a frozen parameter.
    Fixed,
    OptimizerState,
}

/// Each names the tensor that it is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    /// It is listed as its indices and its values.
    Sparse(String),
    /// It has no storage in the file and is not listed: a tensor on the meta device, or one saved through NumPy.
    NoStorage(String),
    /// Its GGUF type is unknown, so it is taken to reach as far as the next tensor.
    UnknownType(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a checkpoint: {0}")]
    Foreign(&'static str),
    #[error("the file is cut short: it has {length} bytes and needs at least {needed}")]
    Truncated { length: u64, needed: u64 },
    #[error("the zip archive is cut short or corrupt: {0}")]
    Zip(String),
    #[error("the file is corrupt: {0}")]
    Corrupt(String),
    #[error(transparent)]
    Pickle(#[from] pickle::Error),
    #[error("the header is larger than the limit of {} MiB", MAX_HEADER_BYTES >> 20)]
    HeaderTooLarge,
    #[error("the file has more tensors than the limit of {MAX_TENSORS}")]
    TooManyTensors,
    #[error("GGUF version {0} is not supported; versions 2 and 3 are")]
    GgufVersion(u64),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Contents {
    fn new(format: Format) -> Self {
        Self { format, tensors: Vec::new(), storages: Vec::new(), remarks: Vec::new() }
    }

    fn add(&mut self, tensor: Tensor) -> Result<()> {
        self.tensors.push(tensor);
        if self.tensors.len() > MAX_TENSORS { Err(Error::TooManyTensors) } else { Ok(()) }
    }

    fn remark(&mut self, remark: Remark) -> Result<()> {
        self.remarks.push(remark);
        if self.remarks.len() > MAX_TENSORS { Err(Error::TooManyTensors) } else { Ok(()) }
    }

    /// Adds a contiguous tensor with a storage of its own.
    fn add_whole(&mut self, name: String, dtype: String, kind: Kind, shape: Vec<u64>, nbytes: u64) -> Result<()> {
        let nelement = nelement(&name, &shape)?;
        let view = View { storage: self.storages.len(), dtype, shape, strides: Vec::new(), offset: 0 };
        self.storages.push(nbytes);
        self.add(Tensor { name, view, nelement, nbytes, kind, role: Role::Unknown })
    }
}

impl Kind {
    /// `dtype` is PyTorch's name. It cannot cast the floats that it packs two to a byte.
    fn of(dtype: &str) -> Self {
        let is_float = dtype.starts_with("float") || dtype.starts_with("bfloat");
        if is_float && !dtype.ends_with("_x2") { Self::Float } else { Self::Other }
    }
}

fn nelement(name: &str, shape: &[u64]) -> Result<u64> {
    let product = shape.iter().try_fold(1_u64, |product, &size| product.checked_mul(size));
    product.or(shape.contains(&0).then_some(0)).ok_or_else(|| bad_tensor(name, "has a size that overflows 64 bits"))
}

fn bad_tensor(name: &str, problem: impl std::fmt::Display) -> Error {
    Error::Corrupt(format!("the tensor `{name:.200}` {problem}"))
}

fn require_length(length: u64, needed: u64) -> Result<()> {
    if needed > length { Err(Error::Truncated { length, needed }) } else { Ok(()) }
}
