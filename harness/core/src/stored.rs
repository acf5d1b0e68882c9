//! What goldens, reports and timings share as stored files.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};

pub fn require_version(found: u32, known: u32) -> Result<()> {
    ensure!(found == known, "it has format version {found}, and this memspec reads version {known}");
    Ok(())
}

/// Writes the file whole or not at all. A link is the user's, so it stays, and the file that it leads to is replaced.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.into());
    let written = stage(&real, text).and_then(|draft| {
        fs::metadata(&real).iter().try_for_each(|old| fs::set_permissions(&draft, old.permissions()))?;
        Ok(draft.persist(&real)?)
    });
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// A draft beside the file, which is on disk when this returns.
pub fn stage(file: &Path, text: &str) -> io::Result<tempfile::TempPath> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}
