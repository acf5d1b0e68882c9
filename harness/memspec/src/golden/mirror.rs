//! Gives each case file its key: its path under the root of its suite, however the run named it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::Census;
use crate::case::Case;

pub struct Mirror {
    /// Each path of the run, with its own key.
    paths: Vec<(PathBuf, String)>,
}

impl Mirror {
    /// For cases whose files all lie under `root`, which need not be on disk.
    pub fn rooted(root: &Path) -> Self {
        Self { paths: vec![(root.into(), String::new())] }
    }

    /// The root is the folder, at or above the paths, in which most of the `blessed` keys name a file. Failing that it is
    /// the nearest one named `cases`, or else the one that just holds the paths.
    pub fn new(paths: &[PathBuf], blessed: &[String]) -> io::Result<Self> {
        let resolved = paths.iter().map(|path| resolve(path)).collect::<io::Result<Vec<_>>>()?;
        let holds_all = |folder: &&Path| folder.is_dir() && resolved.iter().all(|path| path.starts_with(folder));
        let candidates: Vec<_> = resolved.iter().take(1).flat_map(|path| path.ancestors()).filter(holds_all).collect();
        let evidence =
            |root: &&Path| (blessed.iter().filter(|key| root.join(key).is_file()).count(), root.ends_with("cases"));
        let root = candidates.into_iter().rev().max_by_key(evidence).unwrap_or(Path::new(""));
        let keys = resolved.iter().map(|path| {
            let key = slashed(path.strip_prefix(root).unwrap_or(path));
            if path.is_dir() && !key.is_empty() { key + "/" } else { key }
        });
        Ok(Self { paths: paths.iter().cloned().zip(keys).collect() })
    }

    pub fn key(&self, file: &Path) -> String {
        let key =
            self.paths.iter().find_map(|(path, key)| Some(format!("{key}{}", slashed(file.strip_prefix(path).ok()?))));
        key.unwrap_or_else(|| slashed(file))
    }

    /// `cases` are all that the paths hold.
    pub fn census(&self, cases: &[Case]) -> Census {
        let mut census =
            Census { scopes: self.paths.iter().map(|(_, key)| key.clone()).collect(), ..Census::default() };
        for case in cases {
            census.names.entry(self.key(&case.file)).or_default().insert(case.name.clone());
        }
        census
    }
}

/// A file that is a link keeps its own name and place.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => Ok(fs::canonicalize(folder)?.join(name)),
        _ => fs::canonicalize(path),
    }
}

pub(super) fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}
