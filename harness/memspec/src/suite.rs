//! Finds case files, on disk or built into the binary, and parses them in parallel.

use std::{
    collections::HashSet,
    fmt, fs,
    io::Read,
    path::{Path, PathBuf},
};

use include_dir::{Dir, DirEntry, include_dir};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{
    case::{self, Case, Mistake},
    units::human,
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// Room for a case of a million steps.
pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// The first mistake in each file that has one.
#[derive(Debug)]
pub struct Mistakes(pub Vec<Mistake>);

impl std::error::Error for Mistakes {}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\nerror: "))
    }
}

/// The suite that ships with memspec.
pub fn built_in() -> Result<Vec<Case>, Mistakes> {
    let (mut files, mut folders) = (Vec::new(), vec![&BUILT_IN]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.entries().iter().filter_map(DirEntry::as_dir));
        files.extend(folder.files().filter(|file| is_case_file(file.path())));
    }
    files.sort_by_key(|file| file.path());
    gather(files.par_iter().map(|file| case::parse(&Path::new("cases").join(file.path()), file.contents())).collect())
}

/// The cases in these files, and in the `.yaml` and `.yml` files under these folders. A file counts once.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Case>, Mistakes> {
    let mut seen = HashSet::new();
    let mut files: Vec<_> = paths.iter().flat_map(|path| find(path)).collect();
    files.retain(|file| file.as_ref().map_or(true, |file| seen.insert(fs::canonicalize(file).unwrap_or(file.clone()))));
    gather(files.into_par_iter().map(|file| file.and_then(|file| case::parse(&file, &read(&file)?))).collect())
}

fn find(path: &Path) -> impl Iterator<Item = Result<PathBuf, Mistake>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_hidden(entry)).filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) => (entry.depth() == 0 || is_case_file(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => {
            let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
            Some(Err(unreadable(error.path().unwrap_or(path), cause)))
        }
    })
}

pub(crate) fn is_case_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn read(file: &Path) -> Result<Vec<u8>, Mistake> {
    let mut bytes = Vec::new();
    let read = fs::File::open(file).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| unreadable(file, error.to_string()))? as u64 {
        ..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(unreadable(file, format!("a case file may have at most {}", human(MAX_FILE_BYTES)))),
    }
}

fn unreadable(file: &Path, message: String) -> Mistake {
    Mistake { file: file.into(), line: None, message }
}

fn gather(files: Vec<Result<Vec<Case>, Mistake>>) -> Result<Vec<Case>, Mistakes> {
    let (mut cases, mut mistakes) = (Vec::new(), Vec::new());
    for file in files {
        match file {
            Ok(parsed) => cases.extend(parsed),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if mistakes.is_empty() { Ok(cases) } else { Err(Mistakes(mistakes)) }
}
