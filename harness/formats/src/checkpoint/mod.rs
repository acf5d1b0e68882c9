//! Lists the tensors in a checkpoint's file. Only headers are read, never the tensors' data.

pub mod bitsandbytes;
mod budget;
pub mod distributed;
mod export;
mod extras;
mod gguf;
mod index;
mod json;
mod numpy;
mod objects;
mod onnx;
pub mod packings;
mod safetensors;
mod sniff;
mod torch;
mod window;
mod zip;

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io::{self, Read, Seek, SeekFrom},
};

use budget::Budget;
pub use extras::{Extra, Extras, Tally};
pub use index::Index;
use serde::Serialize;
use window::{Shared, Window};

use crate::pickle;

/// The most that is read of one file.
pub const MAX_HEADER_BYTES: u64 = 256 << 20;
/// The most memory that the values of one pickle may take.
pub const MAX_PICKLE_MEMORY: u64 = 512 << 20;
/// The most tensors in one file.
pub const MAX_TENSORS: usize = 1_000_000;
const MAX_DIMENSIONS: usize = 64;

/// Tells the format from the file's first bytes, whatever its name.
pub fn read(file: &mut (impl Read + Seek)) -> Result<Contents> {
    let length = file.seek(SeekFrom::End(0))?;
    let shared = Shared(RefCell::new(file));
    let whole = Window::new(&shared, length);
    match sniff::format(&whole.peek(sniff::LENGTH)?).map_err(Error::Foreign)? {
        Format::Safetensors => safetensors::read(whole),
        Format::Gguf => gguf::read(shared.0.into_inner(), length),
        Format::TorchZip | Format::TorchExport | Format::Distributed => torch::read_zip(whole),
        Format::TorchLegacy => torch::read_legacy(whole),
        Format::Pickle => torch::read_pickles(whole),
        Format::Onnx => onnx::read(whole),
        Format::Numpy => numpy::read_array(whole),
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
    TorchExport,
    /// A `.distcp` file of torch.distributed.checkpoint.
    Distributed,
    /// What `pickle.dump` writes.
    Pickle,
    /// A model, or a file of its external data.
    Onnx,
    /// `.npy` or `.npz`.
    Numpy,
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
    pub extras: Extras,
    /// By the names of the weights, for [`bitsandbytes::recognize`].
    pub packed: Vec<(String, bitsandbytes::State)>,
    /// The files beside this one that hold some of its storages, each with the least length that it must have.
    pub external: BTreeMap<String, u64>,
    budget: Budget,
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
    /// In elements, as the offset is. There are none where a tensor is its whole storage.
    pub strides: Vec<u64>,
    pub offset: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Real floating-point numbers that PyTorch can cast.
    Float,
    /// Quantized blocks and their scales, which a cast turns into such numbers.
    Blocks,
    /// Quantized weights and their scales, which stay as they are.
    Packed,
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
    /// `pickle.dump` wrote its storage again, though an earlier tensor had the same.
    Copied(String),
    /// Only some of its pieces are in the files that were read.
    Partial(String),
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
    #[error("the pickle's values would take more memory than the limit of {} MiB", MAX_PICKLE_MEMORY >> 20)]
    PickleTooLarge,
    #[error("the file has more tensors than the limit of {MAX_TENSORS}")]
    TooManyTensors,
    #[error("GGUF version {0} is not supported; versions 2 and 3 are")]
    GgufVersion(u64),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Contents {
    pub fn new(format: Format) -> Self {
        let (tensors, storages, remarks, extras, packed, external, budget) = Default::default();
        Self { format, tensors, storages, remarks, extras, packed, external, budget }
    }

    fn add(&mut self, tensor: Tensor) -> Result<&mut Tensor> {
        let View { dtype, shape, strides, .. } = &tensor.view;
        self.budget.list(&tensor.name, dtype.len() / 8 + shape.len() + strides.len())?;
        if self.tensors.len() < MAX_TENSORS { Ok(self.tensors.push_mut(tensor)) } else { Err(Error::TooManyTensors) }
    }

    fn remark(&mut self, remark: Remark) -> Result<()> {
        use Remark::*;
        let (Sparse(name) | NoStorage(name) | UnknownType(name) | Copied(name) | Partial(name)) = &remark;
        self.budget.list(name, 0)?;
        self.remarks.push(remark);
        if self.remarks.len() > MAX_TENSORS { Err(Error::TooManyTensors) } else { Ok(()) }
    }

    /// Adds a contiguous tensor with a storage of its own.
    fn add_whole(
        &mut self,
        name: String,
        dtype: String,
        kind: Kind,
        shape: Vec<u64>,
        nbytes: u64,
    ) -> Result<&mut Tensor> {
        let nelement = nelement(&name, &shape)?;
        let view = View { storage: self.storages.len(), dtype, shape, strides: Vec::new(), offset: 0 };
        self.storages.push(nbytes);
        self.add(Tensor { name, view, nelement, nbytes, kind, role: Role::Unknown })
    }

    /// Adds a tensor of one of PyTorch's dtypes, on a storage that is listed already.
    fn add_view(&mut self, name: String, view: View, role: Role) -> Result<()> {
        let (nelement, size) = (nelement(&name, &view.shape)?, element_size(&view.dtype));
        let reach = |last: u64, (&size, &stride): (&u64, &u64)| last.saturating_add((size - 1).saturating_mul(stride));
        // These two dtypes pack several elements into a byte, yet count a byte for each.
        if nelement > 0 && !matches!(&*view.dtype, "quint4x2" | "quint2x4") {
            let last = view.shape.iter().zip(&view.strides).fold(view.offset, reach);
            if last >= self.storages[view.storage] / size {
                return Err(bad_tensor(&name, "reaches past the end of its storage"));
            }
        }
        let nbytes =
            nelement.checked_mul(size).ok_or_else(|| bad_tensor(&name, "has a size that overflows 64 bits"))?;
        self.add(Tensor { name, kind: Kind::of(&view.dtype), view, nelement, nbytes, role }).map(drop)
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

/// In each of PyTorch's dtypes the first number is the bits, and an element takes at least a byte. Going by the name
/// also serves dtypes that are newer than this reader.
fn element_size(dtype: &str) -> u64 {
    let bits = dtype.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u16>().ok());
    bits.unwrap_or(8).div_ceil(8).max(1).into()
}
