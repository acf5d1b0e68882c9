//! The cases and the known differences that a command's arguments choose.

use std::{env, path::PathBuf};

use anyhow::{Result, ensure};

use crate::{
    case::Case,
    judge::Known,
    suite,
    target::{Target, known_differences},
};

pub(super) const CASES: &str = "cases";

pub(super) struct Chosen {
    /// The project's folder. It is empty for this one, and where paths were given.
    pub root: PathBuf,
    pub built_in: bool,
    pub cases: Vec<Case>,
}

impl Chosen {
    /// With no paths, the project's cases, or else the built-in suite.
    pub fn by(paths: &[PathBuf]) -> Result<Self> {
        let root = if paths.is_empty() { project_root()? } else { PathBuf::new() };
        let built_in = paths.is_empty() && !root.join(CASES).is_dir();
        let cases = match paths {
            [] if built_in => suite::built_in()?,
            [] => suite::load(&[root.join(CASES)])?,
            paths => suite::load(paths)?,
        };
        ensure!(!cases.is_empty(), "found no .yaml or .yml file to run");
        Ok(Self { root, built_in, cases })
    }
}

/// The nearest folder that has cases, from this one up to the top of its repository. It is empty for this one, and for none.
fn project_root() -> Result<PathBuf> {
    let mut root = PathBuf::new();
    for folder in env::current_dir()?.ancestors() {
        if folder.join(CASES).is_dir() {
            return Ok(root);
        }
        if folder.join(".git").exists() {
            break;
        }
        root.push("..");
    }
    Ok(PathBuf::new())
}

/// The cases whose name or file contains any of the `filter`'s texts, or all if it has none.
pub(super) fn filtered(mut cases: Vec<Case>, filter: &[String]) -> Result<Vec<Case>> {
    let matches = |case: &Case, text: &String| case.name.contains(text) || case.file.to_string_lossy().contains(text);
    for text in filter {
        ensure!(cases.iter().any(|case| matches(case, text)), "no case matches the filter `{text}`");
    }
    cases.retain(|case| filter.is_empty() || filter.iter().any(|text| matches(case, text)));
    Ok(cases)
}

/// The target's built-in list of known differences, with the user's.
pub(super) fn known_of<'a>(target: &dyn Target, lists: impl IntoIterator<Item = &'a PathBuf>) -> Result<Known> {
    let mut known = known_differences(target.name())?;
    lists.into_iter().try_for_each(|file| known.add(file))?;
    Ok(known)
}
