//! Chooses the files that make up a checkpoint, by their names alone. A folder often has the same weights in several
//! formats and precisions, beside an optimizer's state, and adding them all up would mean nothing.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

/// In order of preference.
const EXTENSIONS: [&[&str]; 8] = [
    &["safetensors", "sft"],
    &["bin", "pt", "pth", "ckpt", "tar"],
    &["gguf"],
    &["pt2"],
    &["distcp"],
    &["onnx"],
    &["pkl", "pickle"],
    &["npz", "npy"],
];
const GGUF: usize = 2;
const DISTRIBUTED: usize = 4;
const ONNX: usize = 5;
/// From here on, the formats mostly hold other things than weights.
const PICKLE: usize = 6;

/// The name of a distributed checkpoint's metadata, or the end of it for one rank's.
pub(super) const METADATA: &str = ".metadata";

/// What libraries call a model's weights, in order of preference.
const USUAL_STEMS: [&str; 5] = ["model", "pytorch_model", "diffusion_pytorch_model", "consolidated", "adapter_model"];

/// How files begin that have a checkpoint's extension and no tensors for PyTorch.
const FALSE_FRIENDS: [&str; 2] = ["training_args", "openvino_"];

/// What there is to choose from.
pub(super) enum Scope {
    /// The user named this file.
    File(String),
    /// The user named the folder. These are its files and those of its subfolders.
    Folder(Vec<String>),
}

/// Files that were saved as one.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Set {
    Indexed(String),
    Files(Vec<String>),
    /// With the `.distcp` files beside it, if its folder was listed.
    Distributed {
        metadata: String,
        files: Vec<String>,
    },
    /// One `.distcp` file.
    Part(String),
}

impl Set {
    pub fn name(&self) -> &str {
        match self {
            Self::Indexed(name) | Self::Distributed { metadata: name, .. } | Self::Part(name) => name,
            Self::Files(files) => &files[0],
        }
    }
}

/// What the files of a set have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    /// An index into [`EXTENSIONS`].
    format: usize,
    form: Form,
    stem: String,
    extension: &'a str,
}

/// In the order in which transformers looks for them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Single,
    Index,
    Numbered { total: Option<usize> },
}

impl<'a> Key<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let index = name.strip_suffix(".json").and_then(|name| name.rsplit_once(".index"));
        let (stem, extension) = index.map_or(name, |(weights, _)| weights).rsplit_once('.')?;
        let format = EXTENSIONS.iter().position(|known| known.iter().any(|it| it.eq_ignore_ascii_case(extension)))?;
        let (form, stem) = match (index, Numbered::of(stem)) {
            _ if FALSE_FRIENDS.iter().any(|start| stem.starts_with(start)) => return None,
            _ if extension == "tar" && !stem.ends_with(".pth") && !stem.ends_with(".pt") => return None,
            _ if format == DISTRIBUTED => (Form::Numbered { total: None }, String::new()),
            (Some((_, variant)), _) => (Form::Index, format!("{stem}{variant}")),
            (_, Some(shard)) => (Form::Numbered { total: Some(shard.total) }, [shard.before, shard.after].concat()),
            // Meta's tensor-parallel shards, such as `consolidated.00.pth`.
            _ if stem.strip_prefix("consolidated.").is_some_and(is_number) => {
                (Form::Numbered { total: None }, "consolidated".into())
            }
            _ => (Form::Single, stem.into()),
        };
        Some(Self { format, form, stem, extension })
    }

    /// Orders the usual names. A variant, such as `model.fp16`, comes after all the plain ones.
    fn usual_rank(&self) -> Option<(bool, usize, usize)> {
        let (base, variant) = self.stem.split_once('.').unwrap_or((&self.stem, ""));
        let stem = USUAL_STEMS.iter().position(|&usual| usual == base)?;
        ((self.format < GGUF || self.format == ONNX) && !is_number(variant)).then_some((
            !variant.is_empty(),
            self.format,
            stem,
        ))
    }

    /// Exports, data and bookkeeping lie beside many checkpoints, and are seldom what is meant.
    fn is_last_resort(&self) -> bool {
        self.format >= ONNX
            || matches!(&*self.stem, "scheduler" | "scaler")
            || self.stem.starts_with("rng_state")
            || self.format == GGUF && self.stem.starts_with("imatrix")
    }

    /// What llama.cpp loads beside a model, to give it images or sound.
    fn is_projector(&self) -> bool {
        self.format == GGUF && self.stem.contains("mmproj")
    }
}

/// A name with `-00002-of-00005` in it.
struct Numbered<'a> {
    before: &'a str,
    width: usize,
    total: usize,
    /// `-of-00005` and all that follows it.
    tail: &'a str,
    after: &'a str,
}

impl<'a> Numbered<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let (head, tail) = name.split_at(name.rfind("-of-")?);
        let (before, number) = head.rsplit_once('-').filter(|(_, number)| is_number(number))?;
        let rest = &tail["-of-".len()..];
        let (total, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let total = total.parse::<u16>().ok().filter(|&total| total > 0)?.into();
        Some(Self { before, width: number.len(), total, tail, after })
    }

    fn all(&self) -> Vec<String> {
        let Self { before, width, tail, .. } = self;
        (1..=self.total).map(|number| format!("{before}-{number:0width$}{tail}")).collect()
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The folder, with its slash, and the name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(super) fn is_checkpoint(path: &str) -> bool {
    Key::of(split(path).1).is_some_and(|key| key.format < PICKLE)
}

/// How many shards there are in all, if this is one of several.
pub(super) fn shard_count(name: &str) -> Option<usize> {
    Numbered::of(name).map(|shard| shard.total).filter(|&total| total > 1)
}

/// A part of a split GGUF file stands for all of them, as it does to llama.cpp.
pub(super) fn named(name: &str) -> Set {
    match (Key::of(name), Numbered::of(name)) {
        _ if name.ends_with(METADATA) => Set::Distributed { metadata: name.into(), files: Vec::new() },
        (Some(Key { format: DISTRIBUTED, .. }), _) => Set::Part(name.into()),
        (Some(Key { form: Form::Index, .. }), _) => Set::Indexed(name.into()),
        (Some(Key { format: GGUF, .. }), Some(shard)) => Set::Files(shard.all()),
        _ => Set::Files(vec![name.into()]),
    }
}

/// The sets in the folder itself or, if it has none, those in its subfolders.
pub(super) fn choose(files: &[String]) -> Result<Vec<Set>> {
    let mut folders: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    let keys = || files.iter().filter_map(|file| Some((file, Key::of(split(file).1)?)));
    let has_better = keys().any(|(_, key)| !key.is_last_resort());
    for (file, key) in keys().filter(|(_, key)| !has_better || !key.is_last_resort()) {
        folders.entry(split(file).0).or_default().entry(key).or_default().push(file.clone());
    }
    ensure!(
        !folders.is_empty(),
        "found no .safetensors, .gguf, .bin, .pt, .pth, .ckpt, .pt2, .distcp, .onnx, .pkl, .npz or .npy file in it or \
         one folder down"
    );
    if folders.values().flat_map(BTreeMap::keys).any(|key| !key.is_projector()) {
        folders.retain(|_, sets| !sets.keys().all(Key::is_projector));
    }
    let folders = folders.remove("").map_or_else(|| folders.into_values().collect(), |own| vec![own]);
    Ok(folders.into_iter().flat_map(best).map(|(key, files)| set(&key, files)).collect())
}

/// The set with the most usual name; or else the distributed one; or else the indexes, or all sets, of the best format.
fn best(sets: BTreeMap<Key, Vec<String>>) -> Vec<(Key, Vec<String>)> {
    let mut sets = Vec::from_iter(sets);
    if let Some((_, at)) = sets.iter().enumerate().filter_map(|(at, (key, _))| Some((key.usual_rank()?, at))).min() {
        return vec![sets.swap_remove(at)];
    }
    let rank = |key: &Key| (key.format != DISTRIBUTED, key.format, key.form != Form::Index);
    let best = sets.iter().map(|(key, _)| rank(key)).min();
    sets.retain(|(key, _)| Some(rank(key)) == best);
    sets
}

fn set(key: &Key, mut files: Vec<String>) -> Set {
    files.sort();
    match (&key.form, Numbered::of(&files[0])) {
        _ if key.format == DISTRIBUTED => Set::Distributed { metadata: [split(&files[0]).0, METADATA].concat(), files },
        (Form::Index, _) => Set::Indexed(files.swap_remove(0)),
        // Asking for them all makes the missing one an error.
        (&Form::Numbered { total: Some(total) }, Some(shard)) if files.len() < total => Set::Files(shard.all()),
        _ => Set::Files(files),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_stands_for_one_copy_of_its_weights() {
        let table = [
            ("pytorch_model.bin model.safetensors tf_model.h5 onnx/model.bin", "model.safetensors"),
            ("optimizer.pt training_args.bin pytorch_model.bin checkpoint-9/model.safetensors", "pytorch_model.bin"),
            ("model.fp16.safetensors pytorch_model.bin", "pytorch_model.bin"),
            ("model.fp16.safetensors model.non_ema.safetensors", "model.fp16.safetensors"),
            (
                "model-1-of-1.safetensors model.safetensors.index.json consolidated.safetensors",
                "model.safetensors.index.json",
            ),
            ("model.safetensors.index.fp16.json model.safetensors.index.json", "model.safetensors.index.json"),
            ("layer-1.safetensors big.safetensors.index.json", "big.safetensors.index.json"),
            ("consolidated.01.pth consolidated.00.pth", "consolidated.00.pth consolidated.01.pth"),
            ("model-02-of-02.bin", "model-01-of-02.bin model-02-of-02.bin"),
            ("model-0-of-1.bin model-1-of-1.bin", "model-0-of-1.bin model-1-of-1.bin"),
            ("b.safetensors a.safetensors a.pt", "a.safetensors b.safetensors"),
            ("model.1.pt model.2.pt", "model.1.pt model.2.pt"),
            ("best.pth.tar images.tar", "best.pth.tar"),
            ("training_args.bin unet/model.bin vae/model.bin onnx/openvino_model.bin", "unet/model.bin vae/model.bin"),
            ("common.pt __0_0.distcp __1_0.distcp", ".metadata"),
            (
                "rng_state_0.pth scheduler.pt fsdp/__0_0.distcp optimizer/__0_0.distcp",
                "fsdp/.metadata optimizer/.metadata",
            ),
            ("model.pt2 best.pt", "best.pt"),
            ("args.pkl final/model.pt2", "final/model.pt2"),
            ("weights.pkl mean.npy", "weights.pkl"),
            ("mmproj-F16.gguf Q4/m.gguf", "Q4/m.gguf"),
            ("mmproj-F16.gguf m.gguf imatrix.gguf", "m.gguf mmproj-F16.gguf"),
            ("mmproj-F16.gguf", "mmproj-F16.gguf"),
            ("onnx/model.onnx onnx/model_fp16.onnx", "onnx/model.onnx"),
            ("model.onnx embeddings.npy final/model.pt", "final/model.pt"),
        ];
        for (files, expected) in table {
            let sets = choose(&Vec::from_iter(files.split(' ').map(String::from))).unwrap();
            let chosen = sets.into_iter().map(|set| match set {
                Set::Files(files) => files.join(" "),
                other => other.name().into(),
            });
            assert_eq!(Vec::from_iter(chosen).join(" "), expected, "of {files}");
        }
    }
}
