//! A case that runs a script or reads a file is not run from git. This tells whether its golden can still speak for it.

use std::path::Path;

use super::{Entry, revision::Revision};
use crate::case::{Case, Operation};

/// The files that a case's steps name, each with its step's operation. A script's `command` names none.
fn named(case: &Case) -> impl Iterator<Item = (Option<&Path>, &Operation)> {
    case.steps.iter().map(|step| &step.call.operation).filter_map(|operation| match operation {
        Operation::Checkpoint { path } | Operation::Replay { path } => Some((Some(path.as_path()), operation)),
        Operation::Script(script) => Some((script.path.as_deref(), operation)),
        _ => None,
    })
}

pub(super) fn reads_files(case: &Case) -> bool {
    named(case).next().is_some()
}

pub(super) struct Inputs<'a> {
    before: &'a Revision,
    after: &'a Revision,
    /// The changed files that a step could read without naming them.
    changed: Vec<&'a Path>,
}

impl<'a> Inputs<'a> {
    pub fn new(before: &'a Revision, after: &'a Revision) -> Self {
        let is_own = |path: &Path| before.own_paths.contains(path) || after.own_paths.contains(path);
        let changed = before.tree.differences(&after.tree).into_iter().filter(|path| !is_own(path) && !is_prose(path));
        Self { before, after, changed: changed.collect() }
    }

    /// For a case with no new golden: why it is not known to be unchanged. `earlier` is the case as it was.
    pub fn doubt(&self, key: &str, earlier: Option<&Case>, case: &Case) -> Option<Entry> {
        let not_run = |why: &str, tolerated| {
            let why = format!(
                "scripts, traces and checkpoints are not run from git, and {why}; compare with a report of memspec check"
            );
            Some(Entry::NotRun { why, tolerated })
        };
        let program =
            |case: &Case| format!("{:?} {:?}", case.device, Vec::from_iter(case.steps.iter().map(|step| &step.call)));
        if earlier.map(program) != Some(program(case)) {
            return not_run("the case is new or changed with no new golden", false);
        }
        let mut doubt = None;
        for (path, operation) in named(case) {
            let (is_named, path) = (path.is_some(), self.after.files[key].folder.join(path.unwrap_or(Path::new(""))));
            let (listing, clean) = (self.after.tree.list(&path), path_clean::clean(&path));
            let is_same = !is_named || listing == self.before.tree.list(&path);
            let unnamed = self.changed.iter().copied().find(|other| may_read(operation, &clean, other));
            if let Some(changed) = if is_same { unnamed } else { Some(&*clean) } {
                let changed = changed.strip_prefix(&self.after.tree.top).unwrap_or(changed);
                return not_run(&format!("{} changed with no new golden", changed.display()), false);
            }
            if matches!(operation, Operation::Script(_)) || listing.files.is_empty() || !listing.hidden.is_empty() {
                doubt = not_run("git does not hold all that this one depends on", true);
            }
        }
        doubt
    }
}

/// A script may read anything. A checkpoint's index, metadata, shard or graph leads to the files in its folder, and any
/// checkpoint to its configuration.
fn may_read(operation: &Operation, named: &Path, other: &Path) -> bool {
    let name = named.file_name().unwrap_or_default().to_string_lossy();
    match operation {
        Operation::Script(_) => true,
        Operation::Checkpoint { .. } => {
            let is_part = [".json", ".metadata", ".distcp", ".onnx"].iter().any(|end| name.ends_with(end))
                || name.contains("-of-");
            other == named.with_file_name("config.json")
                || is_part && named.parent().is_some_and(|folder| other.starts_with(folder))
        }
        _ => false,
    }
}

/// Such as `notes.md`, `README` and `LICENSE.txt`, but not `requirements.txt` or a data set in `input.txt`.
fn is_prose(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".md", ".rst"].iter().any(|end| name.ends_with(end))
        || name.trim_end_matches(".txt").bytes().all(|byte| byte.is_ascii_uppercase())
}
