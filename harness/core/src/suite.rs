//! Finds case files, on disk or built into the binary, and parses them in parallel.

use std::{
    collections::HashSet,
    env, fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::{Dir, DirEntry, File, include_dir};
use rayon::prelude::*;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{
    case::{self, Case, Mistake},
    fact::Gap,
    target::Answer,
    units::human,
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases");
const BUILT_IN_FOLDER: &str = "cases";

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

/// The suite that ships with memspec. The files that its steps read are in a temporary folder while any case lives.
pub fn built_in() -> Result<Vec<Case>, Mistakes> {
    built_in_under("".as_ref())
}

/// The cases of one of its files or folders.
pub(crate) fn built_in_under(path: &Path) -> Result<Vec<Case>, Mistakes> {
    let (mut files, mut folders) = (Vec::new(), vec![&BUILT_IN]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.entries().iter().filter_map(DirEntry::as_dir));
        files.extend(folder.files());
    }
    files.sort_by_key(|file| file.path());
    let (files, data): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_case_file(file.path()));
    let cannot_unpack = |error| unreadable(&env::temp_dir(), format!("cannot unpack the built-in suite: {error}"));
    let unpacked = Arc::new(unpack(&data).map_err(|error| Mistakes(vec![cannot_unpack(error)]))?);
    let parse = |file: &&File| case::parse(&Path::new(BUILT_IN_FOLDER).join(file.path()), file.contents());
    let cases = gather(files.par_iter().filter(|file| file.path().starts_with(path)).map(parse).collect())?;
    Ok(cases.into_iter().map(|case| Case { unpacked: Some(unpacked.clone()), ..case }).collect())
}

fn unpack(files: &[&File]) -> io::Result<TempDir> {
    let root = TempDir::with_prefix("memspec-")?;
    for file in files {
        let path = root.path().join(BUILT_IN_FOLDER).join(file.path());
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, file.contents())?;
    }
    Ok(root)
}

/// Gives `read` the file that a step names, and keeps the temporary folder of a built-in case out of its answer.
pub(crate) fn with_file(
    case: &Case,
    path: &Path,
    read: impl FnOnce(&Path) -> Result<Answer, Gap>,
) -> Result<Answer, Gap> {
    let path = case.file.parent().unwrap_or(Path::new("")).join(path);
    let Some(root) = &case.unpacked else { return read(&path) };
    let hide = |text: String| text.replace(&*root.path().join("").to_string_lossy(), "");
    match read(&root.path().join(path)) {
        Ok(answer) => Ok(Answer { refusal: answer.refusal.map(|(refusal, why)| (refusal, hide(why))), ..answer }),
        Err(Gap::Unsupported(why)) => Err(Gap::Unsupported(hide(why))),
        Err(Gap::Fault(why)) => Err(Gap::Fault(hide(why))),
        Err(Gap::Limit(why)) => Err(Gap::Limit(hide(why))),
    }
}

/// The cases in these files, and in the `.yaml` and `.yml` files under these folders. A file counts once.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Case>, Mistakes> {
    let mut seen = HashSet::new();
    let mut files: Vec<_> = paths.iter().flat_map(|path| find(path)).collect();
    files.retain(|file| file.as_ref().map_or(true, |file| seen.insert(fs::canonicalize(file).unwrap_or(file.clone()))));
    gather(files.into_par_iter().map(|file| file.and_then(|file| case::parse(&file, &read(&file)?))).collect())
}

pub(crate) fn find(path: &Path) -> impl Iterator<Item = Result<PathBuf, Mistake>> {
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

pub fn is_case_file(path: &Path) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unpacked_files_are_never_named_and_go_with_the_last_case() {
        let case = built_in().unwrap().into_iter().find(|case| case.file.starts_with("cases/checkpoints")).unwrap();
        let root = case.unpacked.as_ref().unwrap().path().to_owned();
        let answer = with_file(&case, "files".as_ref(), |path| {
            assert!(path.starts_with(&root) && path.is_dir());
            Err(Gap::Fault(format!("cannot read {}", path.display())))
        });
        assert_eq!(answer.unwrap_err(), Gap::Fault("cannot read cases/checkpoints/files".into()));
        drop(case);
        assert!(!root.exists());
    }
}
