//! The files of torch.distributed.checkpoint, which are sized from the metadata beside them.

use std::{
    collections::BTreeSet,
    io::{Seek, SeekFrom},
};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use memspec_formats::checkpoint::{Contents, Format, distributed::Metadata};

use super::{
    select::{METADATA, split},
    shard::{self, File, Shard},
    source::Source,
};

/// All that the metadata lists. Ranks that did not coordinate each have their own, which `files` lead to.
pub(super) fn whole(source: &Source, name: &str, files: &[String], progress: &ProgressBar) -> Result<Vec<Shard>> {
    let mut metadata = Metadata::default();
    match source.open(name) {
        Ok(file) => metadata.add(file).with_context(|| source.describe(name))?,
        Err(error) if files.is_empty() => return Err(error.context(source.describe(name))),
        Err(error) => {
            for name in BTreeSet::from_iter(files.iter().map(|file| of_rank(file))) {
                let file = source.open(&name).map_err(|_| lacks_metadata(source, &name, &error))?;
                metadata.add(file).with_context(|| source.describe(&name))?;
            }
        }
    }
    let shards = read(source, &metadata, split(name).0, &Vec::from_iter(metadata.files()), progress);
    shards.with_context(|| format!("cannot read a file that {name} lists"))
}

/// The pieces in one file, and how many files its metadata lists. With no metadata they have numbers for names.
pub(super) fn part(source: &Source, name: &str, progress: &ProgressBar) -> Result<(Vec<Shard>, Option<usize>)> {
    let ((folder, file), mut metadata) = (split(name), Metadata::default());
    let candidates = [format!("{folder}{METADATA}"), of_rank(name)];
    if let Some((path, opened)) = candidates.iter().find_map(|path| Some((path, source.open(path).ok()?))) {
        metadata.add(opened).with_context(|| source.describe(path))?;
    }
    if metadata.files().any(|listed| listed == file) {
        Ok((read(source, &metadata, folder, &[file], progress)?, Some(metadata.files().count())))
    } else {
        Ok((shard::read_shards(source, &[name.into()], progress)?, None))
    }
}

/// A tensor may span the files, so all are listed with the first.
fn read(
    source: &Source,
    metadata: &Metadata,
    folder: &str,
    files: &[&str],
    progress: &ProgressBar,
) -> Result<Vec<Shard>> {
    let names = Vec::from_iter(files.iter().map(|file| format!("{folder}{file}")));
    let mut shards = shard::each(source, &names, progress, |name| {
        let file_bytes = source.open(name)?.seek(SeekFrom::End(0))?;
        metadata.check_length(&name[folder.len()..], file_bytes)?;
        let file =
            File { name: name.into(), format: Format::Distributed, file_bytes, disk_bytes: source.disk_bytes(name)? };
        Ok((file, Contents::new(Format::Distributed)))
    })?;
    if let Some((_, contents)) = shards.first_mut() {
        *contents = metadata.contents(files)?;
    }
    Ok(shards)
}

/// The metadata of the rank that wrote `__3_0.distcp` is `__3.metadata`.
fn of_rank(file: &str) -> String {
    format!("{}{METADATA}", file.rsplit_once('_').map_or(file, |(rank, _)| rank))
}

fn lacks_metadata(source: &Source, of_rank: &str, cause: &anyhow::Error) -> anyhow::Error {
    let (folder, of_rank) = split(of_rank);
    anyhow!(
        "{}: this distributed checkpoint has neither {METADATA} nor {of_rank}, as when a save did not finish or a copy \
         left out hidden files; one .distcp file can still be sized by its name ({cause:#})",
        source.describe(folder)
    )
}
