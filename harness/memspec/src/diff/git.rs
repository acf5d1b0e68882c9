//! Reads cases and goldens out of a git revision, leaving the working tree alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Seek, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::{Places, Side};
use crate::{
    case::{self, Product},
    golden::{SUFFIX, slashed},
    judge, suite,
    target::Reference,
    timing,
};

/// Object ids, by path under a folder.
type Tree = BTreeMap<String, String>;

#[derive(Clone)]
pub(super) struct Revision {
    name: String,
    cases: Tree,
    goldens: Tree,
}

impl Revision {
    pub fn open(name: &str, places: &Places) -> Result<Self> {
        let tree = git(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{tree}}")], Stdio::null())
            .with_context(|| format!("`{name}` is not a file, a folder or a git revision"))?;
        let tree = String::from_utf8(tree)?;
        let (mut cases, mut goldens) = (list(tree.trim(), &places.cases)?, list(tree.trim(), &places.golden)?);
        cases
            .retain(|path, _| suite::is_case_file(path.as_ref()) && !path.split('/').any(|part| part.starts_with('.')));
        // As in `check`, a folder inside the usual root keeps its place in the keys.
        let usual_roots = [places.golden.with_file_name("cases"), "cases".into()].map(path_clean::clean);
        let folder = path_clean::clean(&places.cases);
        let inside = usual_roots.iter().find_map(|root| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
        let cases = cases.into_iter().map(|(path, id)| (slashed(&inside.join(path)), id)).collect();
        goldens.retain(|path, _| path.ends_with(SUFFIX) || path == timing::FILE);
        Ok(Self { name: name.into(), cases, goldens })
    }

    pub fn is_bare(&self) -> bool {
        self.cases.is_empty() && self.goldens.is_empty()
    }

    pub fn goldens(&self) -> Result<impl Iterator<Item = (&String, Vec<u8>)>> {
        Ok(self.goldens.keys().zip(read(self.goldens.values())?))
    }

    /// The keys of the case files that differ between the two.
    pub fn changed_cases(&self, other: &Self) -> BTreeSet<String> {
        let keys = self.cases.keys().chain(other.cases.keys());
        keys.filter(|&key| self.cases.get(key) != other.cases.get(key)).cloned().collect()
    }

    /// One case file on the reference. `None` if a case of it reads other files.
    pub fn run(&self, key: &str) -> Result<Option<Side>> {
        let parse = |bytes: Vec<u8>| case::parse(key.as_ref(), &bytes).with_context(|| format!("in {}", self.name));
        let cases = read(self.cases.get(key))?.pop().map_or(Ok(vec![]), parse)?;
        if cases
            .iter()
            .flat_map(|case| &case.steps)
            .any(|step| matches!(step.call.operation.product(), Product::Figures(_)))
        {
            return Ok(None);
        }
        Ok(Some(Side::of_report(&judge::run(&cases, &Reference))))
    }
}

fn list(tree: &str, folder: &Path) -> Result<Tree> {
    let folder = format!("{}/", folder.display());
    let top = String::from_utf8(git(&["rev-parse", "--show-toplevel"], Stdio::null())?)?;
    let from_top = path_clean::clean(std::env::current_dir()?.join(&folder));
    let from_top =
        from_top.strip_prefix(top.trim_end()).with_context(|| format!("{folder} is outside the repository"))?;
    let listing =
        git(&["--literal-pathspecs", "ls-tree", "-r", "-z", "--full-name", tree, "--", &folder], Stdio::null())?;
    let entry = |line: &str| {
        let (description, path) = line.split_once('\t')?;
        let path = Path::new(path).strip_prefix(from_top).ok()?;
        // Modes other than 100644 and 100755 are links and submodules.
        description.starts_with("100").then_some((path.to_str()?.into(), description.rsplit(' ').next()?.into()))
    };
    Ok(String::from_utf8_lossy(&listing).split('\0').filter_map(entry).collect())
}

/// The contents of blobs, through one process.
fn read<'a>(ids: impl IntoIterator<Item = &'a String>) -> Result<Vec<Vec<u8>>> {
    let mut requests = tempfile::tempfile()?;
    requests.write_all(ids.into_iter().map(|id| format!("{id}\n")).collect::<String>().as_bytes())?;
    requests.rewind()?;
    let output = git(&["cat-file", "--batch=%(objectsize)"], requests.into())?;
    let (mut rest, mut blobs) = (&output[..], Vec::new());
    while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
        let header = String::from_utf8_lossy(&rest[..end]);
        let size: usize = header.parse().with_context(|| format!("git says: {header}"))?;
        blobs.push(rest[end + 1..][..size].to_vec());
        rest = &rest[end + size + 2..];
    }
    Ok(blobs)
}

fn git(arguments: &[&str], input: Stdio) -> Result<Vec<u8>> {
    let output = Command::new("git").args(arguments).stdin(input).output().context("cannot run git")?;
    ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
