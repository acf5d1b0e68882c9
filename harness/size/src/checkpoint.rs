//! A whole checkpoint, put together from the headers of its files.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io::{BufReader, Read},
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use memspec_formats::checkpoint::{
    Extras, Index, Kind, Remark, Tensor, bitsandbytes,
    packings::{self, Packed},
};
use serde::de::IgnoredAny;

use super::{
    distributed, notes,
    select::{self, Scope, Set},
    shard::{File, Shard, read_shards},
    source::Source,
};

/// For elements and for bytes. Far beyond any model, and low enough that no figure made from them overflows.
const MAX_TOTAL: u128 = 1 << 52;
const PIPELINE: &str = "model_index.json";
const MAX_CONFIG_BYTES: u64 = 16 << 20;
pub(super) const BITSANDBYTES: &str = "bitsandbytes";

#[derive(Default)]
pub struct Checkpoint {
    /// The distinct views, each under its first name.
    pub tensors: Vec<Tensor>,
    pub storages: Vec<u64>,
    pub files: Vec<File>,
    /// The further names of tied weights.
    pub(super) aliases: Vec<String>,
    pub(super) remarks: Vec<Remark>,
    pub(super) extras: Extras,
    pub(super) packed: Vec<Packed>,
    /// About the choice of files and their index.
    pub(super) notes: Vec<String>,
}

impl Checkpoint {
    /// Reads the files in parallel, on the current rayon pool.
    pub fn read(source: &Source, progress: &ProgressBar) -> Result<Self> {
        let (sets, is_pipeline) = match &source.scope {
            Scope::File(name) => (vec![select::named(name)], false),
            Scope::Folder(files) => {
                let components = pipeline_components(source, files).with_context(|| source.describe(PIPELINE))?;
                let sets = select::choose(if components.is_empty() { files } else { &components });
                (sets.with_context(|| source.describe(""))?, !components.is_empty())
            }
        };
        let (mut checkpoint, mut names, mut packed) = (Self::default(), HashSet::new(), HashMap::new());
        let mut folders = BTreeMap::new();
        for set in &sets {
            let shards = checkpoint.read_set(source, set, progress)?;
            // Sets that share a tensor's name are versions of one model, and not parts of it.
            if sets.len() > 1 && !is_pipeline {
                let tensors = shards.iter().flat_map(|(_, contents)| &contents.tensors);
                let own: HashSet<_> =
                    tensors.map(|tensor| tensor.name.clone()).filter(|name| !name.is_empty()).collect();
                if !own.into_iter().all(|name| names.insert(name)) {
                    let choices = notes::some(sets.iter().map(Set::name), 30);
                    bail!("{} holds several checkpoints; name one of {choices}", source.describe(""));
                }
            }
            // The tensors of a set in a subfolder get that folder as the first part of their names.
            let folder = select::split(set.name()).0;
            let (prefix, first) = (folder.replace('/', "."), checkpoint.tensors.len());
            for mut shard in shards {
                packed.extend(shard.1.packed.drain(..).map(|(name, state)| (format!("{prefix}{name}"), state)));
                checkpoint.add(shard, &prefix);
            }
            folders.entry(folder).or_insert(first..first).end = checkpoint.tensors.len();
        }
        bitsandbytes::recognize(&mut checkpoint.tensors, &packed);
        let packed = checkpoint.tensors.iter().filter(|tensor| tensor.kind == Kind::Packed);
        checkpoint.packed.extend(Some(Packed::of(BITSANDBYTES, packed)).filter(|packed| packed.weights.is_some()));
        for (folder, range) in folders {
            let tensors = &mut checkpoint.tensors[range];
            if tensors.iter().any(packings::may_be_packed) {
                checkpoint.packed.extend(packings::recognize(
                    tensors,
                    &config(source, folder),
                    &folder.replace('/', "."),
                ));
            }
        }
        checkpoint.aliases.retain(|name| !bitsandbytes::is_own_alias(name));
        checkpoint.notes.extend(notes::added_up(&sets));
        checkpoint.notes.extend(notes::files_left_out(&source.scope, &sets, &checkpoint.files));

        let counts = checkpoint.tensors.iter().map(|tensor| tensor.nelement.max(tensor.nbytes));
        let counts = counts.chain(checkpoint.files.iter().map(|file| file.file_bytes));
        let total: u128 = counts.chain(checkpoint.storages.iter().copied()).map(u128::from).sum();
        ensure!(total <= MAX_TOTAL, "{} claims to hold more than a petabyte", source.describe(sets[0].name()));
        Ok(checkpoint)
    }

    pub fn file_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.file_bytes).sum()
    }

    pub fn disk_bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.disk_bytes).sum()
    }

    fn read_set(&mut self, source: &Source, set: &Set, progress: &ProgressBar) -> Result<Vec<Shard>> {
        let shards = match set {
            Set::Files(files) => read_shards(source, files, progress)?,
            Set::Distributed { metadata, files } => distributed::whole(source, metadata, files, progress)?,
            Set::Part(name) => {
                let (shards, files) = distributed::part(source, name, progress)?;
                self.notes.extend(notes::part(files));
                shards
            }
            Set::Indexed(name) => {
                let index = source.open(name).and_then(|file| Ok(Index::read(file)?));
                let index = index.with_context(|| source.describe(name))?;
                let files = index.weight_map.values().map(|shard| format!("{}{shard}", select::split(name).0));
                let shards = read_shards(source, &Vec::from_iter(BTreeSet::from_iter(files)), progress);
                let shards = shards.with_context(|| format!("cannot read a shard that {name} lists"))?;
                self.notes.extend(notes::index(name, &index, &shards));
                shards
            }
        };
        self.notes.extend(notes::repeated(&shards));
        Ok(shards)
    }

    fn add(&mut self, (file, contents): Shard, prefix: &str) {
        let mut seen = HashSet::new();
        let is_first: Vec<_> = contents.tensors.iter().map(|tensor| seen.insert(&tensor.view)).collect();
        for (mut tensor, is_first) in contents.tensors.into_iter().zip(is_first) {
            if tensor.name.is_empty() {
                tensor.name = select::split(&file.name).1.replace('.', "_");
            }
            tensor.name.insert_str(0, prefix);
            tensor.view.storage += self.storages.len();
            if is_first { self.tensors.push(tensor) } else { self.aliases.push(tensor.name) }
        }
        self.storages.extend(contents.storages);
        self.remarks.extend(contents.remarks);
        self.extras.merge(contents.extras);
        self.files.push(file);
    }
}

/// Null if there is none that can be read. A packing that needed it is then reported as unknown.
fn config(source: &Source, folder: &str) -> serde_json::Value {
    let file = source.open(&format!("{folder}config.json")).ok();
    file.and_then(|file| serde_json::from_reader(BufReader::new(file.take(MAX_CONFIG_BYTES))).ok()).unwrap_or_default()
}

/// The checkpoints in the subfolders that a diffusers pipeline lists, if this is one.
fn pipeline_components(source: &Source, files: &[String]) -> Result<Vec<String>> {
    if !files.iter().any(|file| file == PIPELINE) {
        return Ok(Vec::new());
    }
    let listed: HashMap<String, IgnoredAny> =
        serde_json::from_reader(BufReader::new(source.open(PIPELINE)?.take(1 << 20)))?;
    let is_listed = |file: &str| file.split_once('/').is_some_and(|(folder, _)| listed.contains_key(folder));
    Ok(files.iter().filter(|file| is_listed(file) && select::is_checkpoint(file)).cloned().collect())
}
