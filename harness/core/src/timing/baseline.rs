//! A target's blessed timings. They lie among the goldens as `TARGET.timing.json`, a name that no golden has.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{FILE, Timings};
use crate::{report::Scope, stored};

const SUFFIX: &str = ".timing.json";

/// Of a path within a folder of goldens.
pub fn is_named_as_baseline(path: &str) -> bool {
    path == FILE || (path.ends_with(SUFFIX) && !path.contains('/'))
}

/// Whether a file is a baseline, even a damaged one, and not another tool's.
pub fn is_baseline(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("\"timings\"")
}

/// Such a folder is no sign that its owner keeps goldens.
pub fn holds_only_baselines(folder: &Path) -> bool {
    let names = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()));
    !names.is_empty() && names.iter().all(|name| name.to_string_lossy().ends_with(SUFFIX))
}

pub struct Baseline {
    pub file: PathBuf,
}

impl Baseline {
    pub fn of(target: &str, folder: &Path) -> Self {
        let plain = |c: char| if c.is_alphanumeric() || "-_".contains(c) { c } else { '_' };
        Self { file: folder.join(String::from_iter(target.chars().map(plain).take(50)) + SUFFIX) }
    }

    /// `None` if nothing was blessed.
    pub fn read(&self) -> Result<Option<Timings>> {
        let context = || format!("cannot read {}", self.file.display());
        match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Timings::parse(&read.with_context(context)?).map(Some).with_context(context),
        }
    }

    /// The timings that blessing `run` leaves as they are, because it does not cover their cases.
    fn kept_by(&self, run: &Timings) -> Result<Timings> {
        let blank = Timings { scope: Scope::whole(), timings: vec![], untimed: vec![], baseline: None, ..run.clone() };
        let advice = || format!("delete {} to start a new baseline", self.file.display());
        let Some(mut old) = self.read().with_context(advice)? else { return Ok(blank) };
        ensure!(
            old.target() == run.target(),
            "{} is another target's; name a folder with --golden",
            self.file.display()
        );
        let in_run = run.timings.iter().map(|case| (&case.key, &case.name));
        let untimed = run.untimed.iter().filter_map(|case| Some((&case.key, case.name.as_ref()?)));
        let in_run: HashSet<_> = in_run.chain(untimed).collect();
        old.timings.retain(|case| !run.scope.covers(&case.key) && !in_run.contains(&(&case.key, &case.name)));
        ensure!(
            old.timings.is_empty() || (old.require_alike(run).is_ok() && old.hardware == run.hardware),
            "the baseline's other cases were timed on other hardware or in another way; bless them all at once, or {}",
            advice()
        );
        Ok(Timings { timings: old.timings, ..blank })
    }

    /// Replaces the timings of the cases that `run` covers. The file is written whole or not at all.
    pub fn bless(&self, run: &Timings) -> Result<()> {
        let mut blessed = self.kept_by(run)?;
        blessed.timings.extend(run.timings.iter().cloned());
        blessed.timings.sort_by(|a, b| (&a.key, &a.name).cmp(&(&b.key, &b.name)));
        stored::replace(&self.file, &(serde_json::to_string_pretty(&blessed)? + "\n"))
    }
}
