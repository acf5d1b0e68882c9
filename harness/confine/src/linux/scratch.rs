//! Where a script's changes go. A file lies in it as it would under the root.

use std::{
    cmp::Reverse,
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{Scratch, folders::unlock};

pub struct ScratchFolder(TempDir);

impl ScratchFolder {
    /// The folder in it that holds nothing of the script's.
    pub const WORK: &str = ".work";

    pub fn new() -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("memspec-writes-").permissions(PermissionsExt::from_mode(0o700)).tempdir();
        folder.map(Self).context("cannot make a scratch folder")
    }

    /// With no link in it.
    pub fn path(&self) -> io::Result<PathBuf> {
        fs::canonicalize(self.0.path())
    }

    /// Lists the files that were written. If there are any to `keep`, it leaves a folder with only those.
    pub fn finish(mut self, keep: bool) -> Option<Scratch> {
        unlock(self.0.path());
        let _ = fs::remove_dir_all(self.0.path().join(Self::WORK));
        let mut files = Vec::new();
        for entry in WalkDir::new(self.0.path()).min_depth(1).contents_first(true).into_iter().flatten() {
            match entry.metadata() {
                Ok(about) if about.is_file() && about.len() > 0 && !is_semaphore(entry.path()) => {
                    files.push((Reverse(about.len()), entry.into_path()))
                }
                Ok(about) if about.is_dir() => _ = fs::remove_dir(entry.path()),
                // Marks of deleted files, links, sockets and locks.
                _ => _ = fs::remove_file(entry.path()),
            }
        }
        files.sort();
        let (scratch, bytes) = (self.0.path(), files.iter().map(|(size, _)| size.0).sum());
        let seen = |(_, file): &(_, PathBuf)| Path::new("/").join(file.strip_prefix(scratch).unwrap_or(file));
        let files: Vec<_> = files.iter().map(seen).collect();
        // It moves out from among the temporary files of this process, which all go when that ends.
        let kept = env::temp_dir().join(scratch.file_name()?);
        let is_kept = keep && !files.is_empty() && fs::rename(scratch, &kept).is_ok();
        self.0.disable_cleanup(is_kept);
        (!files.is_empty()).then(|| Scratch { folder: is_kept.then_some(kept), files, bytes })
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        unlock(self.0.path());
    }
}

/// Python's workers leave these when a run is ended early.
fn is_semaphore(file: &Path) -> bool {
    file.to_string_lossy().contains("/dev/shm/sem.")
}

/// As [`fs::create_dir_all`] on a `path` below the `scratch` folder, which stays away once Ctrl-C has removed it.
pub fn make_folders(scratch: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut folder = scratch.to_owned();
    for name in super::below_root(path) {
        folder.push(name);
        fs::create_dir(&folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
