//! A checkpoint's figures, as plain data. Sizes are in bytes.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    num::NonZeroUsize,
};

use anyhow::Result;
use memspec_formats::checkpoint::{Format, Kind, Role, Tensor};
use memspec_reference::DType;
use serde::Serialize;

use super::{Checkpoint, OtherBytes, Plan, Training, notes, other, shard::File, usage};

/// Modules are split as finely as leaves this many.
pub(super) const MAX_MODULES: usize = 32;
const MAX_AUTOMATIC_DEPTH: usize = 8;

/// What `memspec size --format json` writes.
#[derive(Debug, Serialize)]
pub struct Report {
    pub path: String,
    #[serde(flatten)]
    pub total: Figures,
    pub file_bytes: u64,
    /// A file on a server has none.
    pub disk_bytes: Option<u64>,
    /// What the files have beside the storages.
    pub other_bytes: Vec<OtherBytes>,
    pub reserved: u64,
    pub cast: Option<Cast>,
    pub training: Option<Training>,
    /// Why the GPU's figures are not exact.
    pub approximate: Vec<String>,
    pub notes: Vec<String>,
    pub files: Vec<File>,
    /// The largest first.
    pub by_dtype: Vec<Group>,
    /// By name, with `layer.2` before `layer.10`.
    pub by_module: Vec<Group>,
}

/// A storage that tensors share counts for the first of them.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Figures {
    pub tensors: u64,
    pub nelement: u64,
    pub nbytes: u64,
    pub storage_nbytes: u64,
    /// On a GPU, after any cast.
    pub allocated: u64,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub struct Cast {
    pub dtype: DType,
    pub nbytes: u64,
}

impl Report {
    pub fn new(path: String, checkpoint: Checkpoint, plan: &Plan, depth: Option<NonZeroUsize>) -> Result<Self> {
        let Checkpoint { tensors, storages, aliases, remarks, extras, .. } = &checkpoint;
        let (loaded, training) = (plan.load(&checkpoint)?, plan.train(&checkpoint)?);
        let mut uncounted = storages.clone();
        let figures = |(tensor, allocated): (&Tensor, u64)| {
            let storage_nbytes = std::mem::take(&mut uncounted[tensor.view.storage]);
            Figures { tensors: 1, nelement: tensor.nelement, nbytes: tensor.nbytes, storage_nbytes, allocated }
        };
        let figures: Vec<_> = tensors.iter().zip(loaded.shares).map(figures).collect();
        let depth = depth.map_or_else(|| best_depth(tensors), NonZeroUsize::get);
        let mut by_dtype = group(tensors.iter().map(|tensor| &*tensor.view.dtype), &figures);
        by_dtype.sort_by_key(|group| Reverse(group.figures.nbytes));
        let mut by_module = group(tensors.iter().map(|tensor| module(&tensor.name, depth)), &figures);
        by_module.sort_by_cached_key(|group| {
            Vec::from_iter(group.name.split('.').map(|part| part.parse::<u64>().map_err(|_| part.to_owned())))
        });
        let total = figures.iter().fold(Figures::default(), Figures::plus);
        let (file_bytes, storage_nbytes) = (checkpoint.file_bytes(), storages.iter().sum());
        let other_bytes = OtherBytes::all(extras, file_bytes, storage_nbytes);
        Ok(Self {
            path,
            total: Figures { storage_nbytes, allocated: loaded.stats.allocated, ..total },
            file_bytes,
            disk_bytes: checkpoint.disk_bytes(),
            reserved: loaded.stats.reserved,
            cast: plan.dtype.map(|dtype| Cast { dtype, nbytes: tensors.iter().map(|it| plan.nbytes(it)).sum() }),
            approximate: approximations(&checkpoint, plan, training.is_some()),
            notes: [
                checkpoint.notes.clone(),
                notes::unused_storage(&usage::of(tensors, storages)),
                notes::contents(tensors, aliases, remarks),
                checkpoint.packed.iter().map(notes::packed).collect(),
                other::notes(&other_bytes, extras, file_bytes),
                limits(&checkpoint, plan, training.is_some()),
            ]
            .concat(),
            other_bytes,
            training,
            by_dtype,
            by_module,
            files: checkpoint.files,
        })
    }
}

impl Figures {
    pub(super) fn plus(self, other: &Self) -> Self {
        Self {
            tensors: self.tensors + other.tensors,
            nelement: self.nelement + other.nelement,
            nbytes: self.nbytes + other.nbytes,
            storage_nbytes: self.storage_nbytes + other.storage_nbytes,
            allocated: self.allocated + other.allocated,
        }
    }
}

fn group<'a>(names: impl Iterator<Item = &'a str>, figures: &[Figures]) -> Vec<Group> {
    let mut groups = BTreeMap::<_, Figures>::new();
    for (name, figures) in names.zip(figures) {
        let sum = groups.entry(name).or_default();
        *sum = sum.plus(figures);
    }
    groups.into_iter().map(|(name, figures)| Group { name: name.into(), figures }).collect()
}

/// The first parts of a tensor's name, without the last unless that is the only one.
fn module(name: &str, depth: usize) -> &str {
    name.match_indices('.').take(depth).last().map_or(name, |(end, _)| &name[..end])
}

fn best_depth(tensors: &[Tensor]) -> usize {
    let is_short = |&depth: &usize| {
        let mut modules = HashSet::new();
        tensors.iter().all(|tensor| !modules.insert(module(&tensor.name, depth)) || modules.len() <= MAX_MODULES)
    };
    (2..=MAX_AUTOMATIC_DEPTH).take_while(is_short).last().unwrap_or(1)
}

fn approximations(checkpoint: &Checkpoint, plan: &Plan, trains: bool) -> Vec<String> {
    let has = |format| checkpoint.files.iter().any(|file| file.format == format);
    let is_gguf = plan.dtype.is_none() && has(Format::Gguf);
    let guesses = trains && checkpoint.tensors.iter().any(|tensor| tensor.role == Role::Unknown);
    said([
        (is_gguf, "The GPU's figures are for PyTorch's allocator; llama.cpp has its own, and adds a KV cache."),
        (has(Format::Onnx), "The GPU's figures are for PyTorch's allocator; ONNX Runtime has its own."),
        (guesses, "The file does not mark its parameters, so all floats but the usual buffers count as trained."),
    ])
}

/// What the plan's figures leave out.
fn limits(checkpoint: &Checkpoint, plan: &Plan, trains: bool) -> Vec<String> {
    let has = |test: fn(&Tensor) -> bool| checkpoint.tensors.iter().any(test);
    let is_packed = has(|it| it.kind == Kind::Packed);
    let has_blocks = plan.dtype.is_none() && has(|it| it.kind == Kind::Blocks);
    let is_quantized = plan.dtype.is_some_and(|dtype| dtype.size() == 1);
    said([
        (is_quantized, "A cast is not quantization, which adds scales and leaves some layers as they are."),
        (trains, "Activations are not included."),
        (trains && has(|it| it.role == Role::OptimizerState), "For training, the new state replaces the saved one."),
        (plan.dtype.is_some() && is_packed, "The cast leaves the packed weights and their scales as they are."),
        (trains && (is_packed || has_blocks), "Quantized tensors are not trained."),
    ])
}

fn said<const N: usize>(sentences: [(bool, &str); N]) -> Vec<String> {
    sentences.into_iter().filter(|&(applies, _)| applies).map(|(_, sentence)| sentence.into()).collect()
}
