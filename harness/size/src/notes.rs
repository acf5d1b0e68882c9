//! What a reader should know beside the figures.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
};

use memspec_core::{
    units::{grouped, human},
    words::{counted, shortened},
};
use memspec_formats::checkpoint::{Index, Remark, Role, Tensor, packings::Packed};

use super::{
    select::{self, Scope, Set},
    shard::{File, Shard},
    usage::Usage,
};

const MAX_NAMED: usize = 3;

/// A name that stays inside its backticks, so that a note is safe as Markdown.
pub(super) fn quoted(name: &str) -> String {
    if name.is_empty() { "one with no name".into() } else { format!("`{}`", shortened(name, 120).replace('`', "'")) }
}

/// "`a`, `b` and 5 more".
pub(super) fn some<'a>(names: impl IntoIterator<Item = &'a str>, limit: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(limit).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// A note that ends in some names, if there are any.
fn listing<'a>(words: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut names = names.into_iter().peekable();
    names.peek().is_some().then(|| format!("{words}: {}.", some(names, MAX_NAMED)))
}

pub(super) fn added_up(sets: &[Set]) -> Option<String> {
    listing("These are added up as parts of one model", sets.iter().map(Set::name)).filter(|_| sets.len() > 1)
}

pub(super) fn files_left_out(scope: &Scope, sets: &[Set], read: &[File]) -> Option<String> {
    match scope {
        Scope::File(name) => {
            let total = select::shard_count(name).filter(|_| read.len() == 1)?;
            Some(format!("This is one shard of {total}. Name its folder to size them all."))
        }
        Scope::Folder(files) => {
            let read: HashSet<_> = read.iter().map(|file| &*file.name).chain(sets.iter().map(Set::name)).collect();
            let left_out = files.iter().map(String::as_str).filter(|file| select::is_checkpoint(file));
            let mut left_out: Vec<_> = left_out.filter(|file| !read.contains(file)).collect();
            left_out.sort_by_key(|file| (file.contains('/'), *file));
            listing("Other files are not counted; name one to size it", left_out)
        }
    }
}

/// About one file of a distributed checkpoint, whose metadata lists so many.
pub(super) fn part(files: Option<usize>) -> Option<String> {
    match files {
        Some(1) => None,
        Some(files) => Some(format!("This is one file of {files}. Name its folder to size them all.")),
        None => Some("No metadata beside this file lists it, so its tensors may be pieces of larger ones.".into()),
    }
}

/// Where an index and its shards disagree.
pub(super) fn index(name: &str, index: &Index, shards: &[Shard]) -> impl Iterator<Item = String> {
    let folder = select::split(name).0;
    let held: Vec<_> = shards
        .iter()
        .flat_map(|(file, contents)| contents.tensors.iter().map(|tensor| (&*tensor.name, &file.name[folder.len()..])))
        .collect();
    let is_held: HashSet<_> = held.iter().copied().collect();
    let absent = index.weight_map.iter().filter(|&(tensor, shard)| !is_held.contains(&(&**tensor, &**shard)));
    let unlisted = held.iter().map(|&(tensor, _)| tensor).filter(|&tensor| !index.weight_map.contains_key(tensor));

    // Writers differ over whether a tied weight counts again.
    let sum = |bytes: &mut dyn Iterator<Item = u64>| bytes.map(i128::from).sum::<i128>();
    let stored = sum(&mut shards.iter().flat_map(|(_, contents)| &contents.storages).copied());
    let named = sum(&mut shards.iter().flat_map(|(_, contents)| &contents.tensors).map(|tensor| tensor.nbytes));
    let claimed = index.total_size().filter(|&claimed| ![stored, named].contains(&claimed.into()));

    let disagrees = format!("The index {} disagrees with its shards", quoted(name));
    [
        claimed.map(|claimed| {
            format!("{disagrees}: its total_size is {}, and they hold {} bytes.", grouped(claimed), grouped(stored))
        }),
        listing(&format!("{disagrees}, which lack tensors where it puts them"), absent.map(|(tensor, _)| &**tensor)),
        listing(&format!("{disagrees}, which hold tensors that it does not list"), unlisted),
    ]
    .into_iter()
    .flatten()
}

pub(super) fn repeated(shards: &[Shard]) -> Option<String> {
    let (mut earlier, mut repeated) = (HashSet::new(), BTreeSet::new());
    for (_, contents) in shards {
        let names = || contents.tensors.iter().map(|tensor| &*tensor.name);
        repeated.extend(names().filter(|name| earlier.contains(name)));
        earlier.extend(names());
    }
    listing("Tensors of one name are in several shards, and each counts", repeated)
}

/// About the tensors themselves.
pub(super) fn contents(tensors: &[Tensor], aliases: &[String], remarks: &[Remark]) -> Vec<String> {
    let remarks = || remarks.iter();
    let sparse = remarks().filter_map(|it| if let Remark::Sparse(name) = it { Some(&**name) } else { None });
    let absent = remarks().filter_map(|it| if let Remark::NoStorage(name) = it { Some(&**name) } else { None });
    let unknown = remarks().filter_map(|it| if let Remark::UnknownType(name) = it { Some(&**name) } else { None });
    let copied = remarks().filter_map(|it| if let Remark::Copied(name) = it { Some(&**name) } else { None });
    let partial = remarks().filter_map(|it| if let Remark::Partial(name) = it { Some(&**name) } else { None });
    let state = tensors.iter().filter(|tensor| tensor.role == Role::OptimizerState);
    let state = Some(state.map(|tensor| tensor.nbytes).sum()).filter(|&bytes| bytes > 0);
    let notes = [
        tensors.is_empty().then(|| "The checkpoint holds no tensors.".into()),
        listing("Tied weights count once. These are further names", aliases.iter().map(String::as_str)),
        state.map(|bytes| format!("{} of the data is an optimizer's state.", human(bytes))),
        listing(
            "These shared a storage with an earlier tensor, which pickle wrote again; torch.save would not",
            copied,
        ),
        listing("Only some pieces of these tensors are here, and only those count", partial),
        listing("Sparse tensors count as their indices and values", sparse),
        listing("Tensors that have no storage in the file, such as meta tensors, are not counted", absent),
        listing("Tensors of an unknown GGUF type are sized by the room that they take, with its padding", unknown),
    ];
    notes.into_iter().flatten().collect()
}

pub(super) fn packed(Packed { method, weights, nbytes, scale_bytes, .. }: &Packed) -> String {
    let (method, nbytes, scales) = (quoted(method), grouped(*nbytes), grouped(*scale_bytes));
    match weights.map(|weights| counted(weights as usize, "weight")) {
        Some(weights) => {
            format!(
                "{method} keeps {weights} in {nbytes} bytes. Its scales take {scales} of those, and add no elements."
            )
        }
        None => format!(
            "The count of elements is not that of the weights: {method} packed some in a way that memspec cannot tell \
             from the files and their config.json. The bytes are right."
        ),
    }
}

/// Views that dragged their whole storage into the file, the most wasteful first, and storages with no tensor.
pub(super) fn unused_storage(storages: &[Usage]) -> Vec<String> {
    let (bare, mut dragged): (Vec<_>, Vec<_>) =
        storages.iter().filter(|it| it.used < it.size).partition(|it| it.tensors.is_empty());
    dragged.sort_by_key(|it| Reverse(it.size - it.used));
    let (worst, rest) = dragged.split_at(dragged.len().min(MAX_NAMED));
    let describe = |Usage { size, tensors, used, is_exact }: &Usage| {
        let names = some(tensors.iter().map(|tensor| &*tensor.name), MAX_NAMED);
        // Copies of views that overlap could take more than the storage did.
        let overlap = tensors.iter().map(|tensor| tensor.nbytes).sum::<u64>() > *used;
        let (subject, advice) = match (tensors.len(), overlap) {
            (1, false) => (format!("The slice {names} dragged its"), "Clone it before saving"),
            (_, false) => (format!("The slices {names} dragged their"), "Clone them before saving"),
            (1, true) => (format!("The view {names} dragged its"), "Take it from a clone of the part that is used"),
            (_, true) => {
                (format!("The views {names} dragged their"), "Take them from a clone of the part that is used")
            }
        };
        let (bound, used, size) = (if *is_exact { "" } else { "at most " }, grouped(*used), grouped(*size));
        format!("{subject} whole storage into the file: {bound}{used} of {size} bytes are used. {advice}.")
    };
    let mut notes: Vec<_> = worst.iter().copied().map(describe).collect();
    if !rest.is_empty() {
        let slices = counted(rest.iter().map(|it| it.tensors.len()).sum(), "more slice");
        notes.push(format!("So did {slices}, with {} unused.", human(rest.iter().map(|it| it.size - it.used).sum())));
    }
    let bare: u64 = bare.iter().map(|it| it.size).sum();
    notes.extend((bare > 0).then(|| format!("{} of storage belongs to no tensor.", human(bare))));
    notes
}
