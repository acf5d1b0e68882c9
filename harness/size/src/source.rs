//! Where a checkpoint's files are: on disk or on the Hugging Face Hub.

use std::{
    fs,
    io::{Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{
    hub::{self, Repository},
    select::Scope,
};

/// A folder, in which files go by paths with `/`.
pub struct Source {
    store: Store,
    pub(super) scope: Scope,
}

enum Store {
    Disk(PathBuf),
    Hub(Box<Repository>),
}

pub(super) trait Reader: Read + Seek {}
impl<T: Read + Seek> Reader for T {}

impl Source {
    pub fn on_disk(path: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", path.display());
        if fs::metadata(path).with_context(cannot_read)?.is_dir() {
            let folder = cached_snapshot(path).unwrap_or(path.into());
            let files = list(&folder).with_context(cannot_read)?;
            return Ok(Self { scope: Scope::Folder(files), store: Store::Disk(folder) });
        }
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.context("its name is not UTF-8").with_context(cannot_read)?;
        Ok(Self { store: Store::Disk(path.parent().unwrap_or(path).into()), scope: Scope::File(name.into()) })
    }

    /// `address` is what follows `hf://`.
    pub fn on_hub(address: &str) -> Result<Self> {
        let in_full = || format!("hf://{address}");
        if let Some(copy) = hub::offline_copy(address).with_context(in_full)? {
            return Self::on_disk(&copy);
        }
        let (repository, scope) = Repository::open(address).with_context(in_full)?;
        Ok(Self { store: Store::Hub(repository.into()), scope })
    }

    pub(super) fn open(&self, name: &str) -> Result<Box<dyn Reader>> {
        match &self.store {
            Store::Disk(folder) => {
                let path = folder.join(name);
                ensure!(path.exists() || !path.is_symlink(), "this link leads to a file that is not there");
                // Opening a pipe would wait for a writer.
                ensure!(fs::metadata(&path)?.is_file(), "this is not a regular file");
                Ok(Box::new(fs::File::open(path)?))
            }
            Store::Hub(repository) => Ok(Box::new(repository.file(name)?)),
        }
    }

    /// The bytes in the blocks of a file on disk or, for a link, of the file that it leads to.
    pub(super) fn disk_bytes(&self, name: &str) -> Result<Option<u64>> {
        let Store::Disk(folder) = &self.store else { return Ok(None) };
        Ok(Some(filesize::file_real_size(fs::canonicalize(folder.join(name))?)?))
    }

    /// How messages name a file or, given no name, the folder.
    pub(super) fn describe(&self, name: &str) -> String {
        match &self.store {
            Store::Disk(folder) if name.is_empty() => folder.display().to_string(),
            Store::Disk(folder) => folder.join(name).display().to_string(),
            Store::Hub(repository) => repository.describe(name),
        }
    }
}

/// In Hugging Face's cache, a model's folder has a snapshot for each revision. This is the main one, or the only one.
fn cached_snapshot(folder: &Path) -> Option<PathBuf> {
    let snapshots = fs::read_dir(folder.join("snapshots")).ok().filter(|_| folder.join("blobs").is_dir())?;
    let mut snapshots: Vec<_> = snapshots.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    if snapshots.len() > 1 {
        let main = fs::read_to_string(folder.join("refs/main")).unwrap_or_default();
        snapshots.retain(|snapshot| snapshot.file_name().is_some_and(|name| name == main.trim()));
    }
    Some(snapshots.pop().unwrap_or(folder.join("snapshots")))
}

fn list(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in
        WalkDir::new(folder).max_depth(2).follow_links(true).into_iter().filter_entry(|entry| !is_hidden(entry))
    {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.path(),
            // A broken link is listed, and matters only if it is chosen.
            Err(error) if error.depth() > 0 => error.path().unwrap_or(folder),
            Err(_) => return Err(std::io::Error::from(entry.unwrap_err()).into()),
        };
        let parts: Vec<_> = path.strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
        names.push(parts.join("/"));
    }
    Ok(names)
}
