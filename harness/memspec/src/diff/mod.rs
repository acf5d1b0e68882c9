//! Compares two runs, each read from a folder of goldens, a JSON report, a timing report or a git revision.

mod git;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use git::Revision;
use serde::Deserialize;

use crate::{
    golden::{self, Folder, Memory, Tolerance},
    report::{Change, ChangeKind, Diff, Report, Scope},
    timing::{self, Timings},
};

/// Where a repository keeps its cases and goldens, from the current folder.
#[derive(Debug, Clone, clap::Args)]
pub struct Places {
    /// The folder of cases in a git revision
    #[arg(long, value_name = "DIR", default_value = "cases")]
    pub cases: PathBuf,
    /// The folder of goldens in a git revision
    #[arg(long, value_name = "DIR", default_value = "golden")]
    pub golden: PathBuf,
}

/// One of the two runs.
#[derive(Default)]
pub struct Side {
    /// By key and name. A case that did not finish has no memory report.
    cases: BTreeMap<(String, String), Option<Memory>>,
    timings: Option<Timings>,
    /// Where a case that is absent does not exist. Elsewhere it may just not have been run.
    scope: Scope,
    /// The cases that exist but have nothing to compare, and are allowed that.
    excused: BTreeSet<(String, String)>,
    revision: Option<Revision>,
}

impl Side {
    /// A path, if there is one of that name, or else a revision.
    pub fn open(name: &str, places: &Places) -> Result<Self> {
        match Path::new(name) {
            folder if folder.is_dir() => Self::of_folder(folder),
            file if file.exists() => Self::of_file(file).with_context(|| format!("cannot read {name}")),
            _ => Self::of_revision(name, places),
        }
    }

    pub fn of_report(report: &Report) -> Self {
        let cases = report.cases.iter().filter(|case| case.is_comparable() || !case.holds());
        let cases =
            cases.map(|case| ((case.key.clone(), case.name.clone()), case.is_comparable().then(|| Memory::of(case))));
        let excused = report.cases.iter().filter(|case| !case.is_comparable() && case.holds());
        Self {
            cases: cases.collect(),
            scope: if report.shard.is_some() { Scope::default() } else { report.scope.clone() },
            excused: excused.map(|case| (case.key.clone(), case.name.clone())).collect(),
            ..Self::default()
        }
    }

    pub fn of_revision(name: &str, places: &Places) -> Result<Self> {
        let revision = Revision::open(name, places)?;
        let mut side = Self::default();
        for (path, bytes) in revision.goldens()? {
            let context = || format!("cannot read {path} of {name}");
            match path.strip_suffix(golden::SUFFIX) {
                Some(key) => side.add(key, golden::parse(&bytes).with_context(context)?),
                None => side.timings = Some(Timings::parse(&bytes).with_context(context)?),
            }
        }
        Ok(Self { revision: Some(revision), scope: Scope::whole(), ..side })
    }

    fn of_folder(path: &Path) -> Result<Self> {
        let (folder, baseline) = (Folder::open(path)?, path.join(timing::FILE));
        let mut side = Self::default();
        for key in folder.keys() {
            side.add(key, folder.read(key)?);
        }
        if baseline.exists() {
            side.timings =
                Self::of_file(&baseline).with_context(|| format!("cannot read {}", baseline.display()))?.timings;
        }
        let is_empty = fs::read_dir(path)?.next().is_none();
        ensure!(is_empty || !side.cases.is_empty() || side.timings.is_some(), "{} holds no goldens", path.display());
        Ok(Self { scope: Scope::whole(), ..side })
    }

    fn of_file(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kind {
            timings: Option<serde::de::IgnoredAny>,
        }
        let bytes = fs::read(path)?;
        Ok(match serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0) {
            Ok(Kind { timings: Some(_) }) => Self { timings: Some(Timings::parse(&bytes)?), ..Self::default() },
            _ => Self::of_report(&Report::parse(&bytes)?),
        })
    }

    fn add(&mut self, key: &str, memories: Vec<Memory>) {
        self.cases.extend(memories.into_iter().map(|memory| ((key.into(), memory.name.clone()), Some(memory))));
    }

    fn left_out(&self, id: &(String, String)) -> bool {
        !self.cases.contains_key(id) && (!self.scope.covers(&id.0) || self.excused.contains(id))
    }

    /// Takes out the cases of one file.
    fn take(&mut self, key: &str) -> BTreeMap<(String, String), Option<Memory>> {
        self.cases.extract_if(.., |(other, _), _| other == key).collect()
    }
}

pub fn between(mut old: Side, mut new: Side, tolerance: Option<Tolerance>) -> Result<Diff> {
    let unblessed = run_unblessed(&mut old, &mut new)?;
    if [&old, &new].iter().all(|side| side.revision.as_ref().is_some_and(Revision::is_bare)) {
        bail!("neither revision has cases or goldens; name their folders with --cases and --golden");
    }
    let mut diff = Diff::default();
    for id @ (key, name) in old.cases.keys().chain(new.cases.keys()).collect::<BTreeSet<_>>() {
        match (old.cases.get(id), new.cases.get(id)) {
            _ if old.left_out(id) || new.left_out(id) => {}
            (_, Some(None)) | (Some(None), Some(_)) => {
                let (key, name) = (key.clone(), name.clone());
                diff.add(Some(Change {
                    key,
                    name,
                    kind: ChangeKind::Unfinished,
                    peaks: vec![],
                    parting: None,
                    within: None,
                    tolerated: false,
                }));
            }
            (old, new) => {
                diff.add(golden::compare(key, old.and_then(Option::as_ref), new.and_then(Option::as_ref), tolerance))
            }
        }
    }
    if diff.changes.iter().any(|change| unblessed.contains(&change.key) && change.kind != ChangeKind::Unfinished) {
        diff.notes.push(
            "Cases changed but their goldens did not, so they were run. Accept them with `memspec check --bless`."
                .into(),
        );
    }
    match (&old.timings, &new.timings) {
        (Some(old), Some(new)) => {
            diff.timings = old.changes_to(new);
            if !diff.timings.is_empty() && old.hardware != new.hardware {
                diff.notes.push("The timings come from different hardware.".into());
            }
        }
        _ => ensure!(
            diff.unchanged > 0 || !diff.is_empty() || (old.scope == Scope::whole() && new.scope == old.scope),
            "the two have nothing in common"
        ),
    }
    Ok(diff.sorted())
}

/// A case file that changed may not have been blessed, so it is run. Returns the keys of those whose goldens were stale.
fn run_unblessed(old: &mut Side, new: &mut Side) -> Result<BTreeSet<String>> {
    let mut stale = BTreeSet::new();
    let (Some(before), Some(after)) = (old.revision.clone(), new.revision.clone()) else { return Ok(stale) };
    for key in before.changed_cases(&after) {
        // Where a file cannot be run from git alone, its goldens stand.
        let Some(ran) = after.run(&key)? else { continue };
        if new.take(&key) != ran.cases {
            stale.insert(key.clone());
        }
        new.cases.extend(ran.cases);
        new.excused.extend(ran.excused);
        if !old.cases.keys().any(|(other, _)| *other == key) {
            old.cases.extend(before.run(&key).unwrap_or(None).unwrap_or_default().cases);
        }
    }
    Ok(stale)
}
