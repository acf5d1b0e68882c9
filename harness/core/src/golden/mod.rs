//! Goldens: the blessed memory report of each case, kept in a folder that mirrors the case files.

mod compare;
mod file;
mod mirror;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
pub use compare::{Tolerance, compare};
pub use file::{Memory, MemoryStep, SUFFIX, is_golden, parse, render};
pub use mirror::{Mirror, slashed};
use walkdir::WalkDir;

use crate::{
    level::Level,
    report::{CaseReport, Cause, Change, ChangeKind, Diff, Failure, Report, Scope},
    stored,
    words::printable,
};

const UNBLESSED_SAVING: &str = "A saving is not kept until it is blessed: memory may grow back to its golden and pass. Run `memspec check --bless`.";
const UNWATCHED_SAVING: &str = "a saving beyond the tolerance must be blessed, or it could grow back unseen";
const UNFINISHED: &str =
    "the case has a golden, but no longer runs to its end; if that is intended, list it with --known";

/// A folder of goldens. Each file is named by its *key*, the path of its case file in the suite, plus [`SUFFIX`].
/// Files that memspec did not write have no key, and are never changed.
pub struct Folder {
    path: PathBuf,
    keys: Vec<String>,
}

/// The cases that exist in the part of the suite that a run looked at, by key. A golden there of any other is an orphan.
#[derive(Default)]
pub struct Census {
    pub scope: Scope,
    pub names: HashMap<String, HashSet<String>>,
}

impl Census {
    fn is_orphan(&self, key: &str, name: &str) -> bool {
        self.scope.covers(key) && !self.names.get(key).is_some_and(|names| names.contains(name))
    }
}

/// The files that blessing touched.
#[derive(Default)]
pub struct Blessing {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
}

impl Folder {
    /// A folder that does not exist has no goldens. No orphan is sought beyond a link to a folder, which may be shared.
    pub fn open(path: &Path) -> Result<Self> {
        Self::walk(path, false)
    }

    /// As [`Self::open`], with the keys in linked folders too.
    pub fn open_through_links(path: &Path) -> Result<Self> {
        Self::walk(path, true)
    }

    fn walk(path: &Path, through_links: bool) -> Result<Self> {
        let mut keys = Vec::new();
        for entry in
            WalkDir::new(path).follow_links(through_links).sort_by_file_name().into_iter().filter(|_| path.exists())
        {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(entry.depth() > 0 || path.is_dir(), "{} is not a folder of goldens", path.display());
            let (file, name) = (entry.path(), slashed(entry.path().strip_prefix(path)?));
            if let Some(key) = name.strip_suffix(SUFFIX).filter(|_| file.is_file())
                && is_golden(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)
            {
                keys.push(key.into());
            }
        }
        Ok(Self { path: path.into(), keys })
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The cases blessed under a key: none if it has no file.
    pub fn read(&self, key: &str) -> Result<Vec<Memory>> {
        let file = self.file(key);
        let context = || format!("cannot read {}", file.display());
        let bytes = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.with_context(context)?,
        };
        ensure!(
            is_golden(&bytes),
            "{} is not a golden of memspec; move it away, or name another folder with --golden DIR",
            file.display()
        );
        parse(&bytes).with_context(context)
    }

    /// Fails the cases that differ from their goldens or have none, and lists every change in the report. Any target can be
    /// held to any goldens, but a case is unsupported where its golden has a figure that the target does not report.
    /// Another target's goldens hold it to the report's level, and its own to every figure, its pools' too.
    pub fn gate(&self, report: &mut Report, census: &Census, tolerance: Option<Tolerance>) -> Result<()> {
        let mut diff = Diff::default();
        let is_own = self.other_blesser(&report.target).is_none();
        let level = if is_own { Level::Exact } else { report.level };
        let is_reference = report.target == file::DEFAULT_TARGET;
        for (key, cases) in self.concerned(report.cases.iter_mut().map(|case| (case.key.clone(), case)), census) {
            let mut blessed: BTreeMap<_, _> =
                self.read(&key)?.into_iter().map(|memory| (memory.name.clone(), memory.at(level))).collect();
            for case in cases {
                let mut golden = blessed.remove(&case.name);
                if !case.is_comparable() {
                    // Any other such case fails, or is listed as a known difference.
                    if golden.is_some() && case.holds() && case.known.is_none() {
                        let change = Change::new(&key, &case.name, ChangeKind::Unfinished);
                        // Another target may never have finished it.
                        let change = Change { reason: Some(case.shortfall()), tolerated: !is_own, ..change };
                        if is_own {
                            let failure = Failure::new(Cause::Fault, UNFINISHED.into()).at(case.line, None);
                            case.fail(Failure { reason: change.reason.clone(), ..failure });
                        }
                        diff.changes.push(change);
                    }
                    continue;
                }
                let unreported = golden.as_mut().map(|golden| golden.forget_unreported(case)).unwrap_or_default();
                if let Some(fact) = unreported.first() {
                    case.unsupported(case.line, &format!("the target does not report `{fact}`, which the golden has"));
                }
                let memory = Memory::of(case).at(level);
                // `diff` finds the growth by running the earlier revision's cases, which it can do only for these.
                let is_watched = is_reference && !memory.steps.iter().any(MemoryStep::is_run_only_by_check);
                let could_grow_back =
                    || compare(&key, Some(&memory), golden.as_ref(), tolerance).is_some_and(|it| !it.tolerated);
                let change = compare(&key, golden.as_ref(), Some(&memory), tolerance).map(|change| match change.kind {
                    ChangeKind::Changed if change.tolerated && is_own && !is_watched && could_grow_back() => {
                        Change { tolerated: false, reason: Some(UNWATCHED_SAVING.into()), ..change }
                    }
                    ChangeKind::Changed => change,
                    // Whatever the tolerance, a golden has to exist.
                    _ => Change { tolerated: false, ..change },
                });
                if let Some(change) = change.as_ref().filter(|change| !change.tolerated) {
                    case.fail(failure(change, case));
                }
                diff.add(change);
            }
            for orphan in blessed.values().filter(|memory| census.is_orphan(&key, &memory.name)) {
                diff.add(compare(&key, Some(orphan), None, None));
            }
        }
        let is_saving = |change: &Change| change.tolerated && change.deltas().any(|delta| delta.after < delta.before);
        if diff.changes.iter().any(is_saving) {
            diff.notes.push(UNBLESSED_SAVING.into());
        }
        report.golden = Some(diff.sorted());
        report.recount();
        Ok(())
    }

    /// Records the cases that ran to their end and drops orphans; every other golden stays. No file is replaced until all the new
    /// ones are on disk, and then each by a rename, so an interruption leaves every golden whole.
    pub fn bless(&self, report: &Report, census: &Census) -> Result<Blessing> {
        self.require_blessed_by(&report.target)?;
        let whole = report.cases.iter().filter(|case| case.holds() && case.is_comparable());
        let (mut staged, mut blessing) = (Vec::new(), Blessing::default());
        for (key, cases) in self.concerned(whole.map(|case| (case.key.clone(), case)), census) {
            let replaced_whole =
                census.scope.covers(&key) && census.names.get(&key).map_or(0, HashSet::len) == cases.len();
            let old = match self.read(&key) {
                // A damaged golden, say from a merge conflict, is mended by blessing all of its cases.
                Err(error) if replaced_whole && error.is::<serde_json::Error>() => Vec::new(),
                old => old?,
            };
            let kept = old.into_iter().filter(|memory| !census.is_orphan(&key, &memory.name));
            let memories = kept.chain(cases.into_iter().map(Memory::of)).map(|memory| (memory.name.clone(), memory));
            let (memories, file): (BTreeMap<_, _>, _) = (memories.collect(), self.file(&key));
            if memories.is_empty() {
                blessing.removed.push(file);
                continue;
            }
            let text = file::render(&report.target, memories.values());
            if !fs::read(&file).is_ok_and(|present| present == text.as_bytes()) {
                // A link is the user's, so it stays, and the golden that it leads to is replaced.
                let real = fs::canonicalize(&file).unwrap_or_else(|_| file.clone());
                staged.push((
                    stored::stage(&real, &text).with_context(|| format!("cannot write {}", file.display()))?,
                    real,
                ));
                blessing.written.push(file);
            }
        }
        for (draft, file) in staged {
            draft.persist(&file).with_context(|| format!("cannot write {}", file.display()))?;
        }
        for file in &blessing.removed {
            fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
            // This stops at the first folder that still has something in it.
            let _ = file.ancestors().skip(1).take_while(|&folder| folder != self.path).try_for_each(fs::remove_dir);
        }
        Ok(blessing)
    }

    fn other_blesser(&self, target: &str) -> Option<String> {
        let mut blessers = self.keys.iter().filter_map(|key| file::blessed_by(&fs::read(self.file(key)).ok()?));
        blessers.find(|blesser| blesser != target)
    }

    fn require_blessed_by(&self, target: &str) -> Result<()> {
        let Some(other) = self.other_blesser(target) else { return Ok(()) };
        let (folder, other, target) = (self.path.display(), printable(&other), printable(target));
        anyhow::bail!("{folder} holds the goldens of {other}; name another folder for {target} with --golden DIR")
    }

    /// Groups cases by key, and adds the keys that may hold orphans.
    fn concerned<T>(&self, cases: impl Iterator<Item = (String, T)>, census: &Census) -> BTreeMap<String, Vec<T>> {
        let covered = self.keys.iter().filter(|key| census.scope.covers(key));
        let mut groups: BTreeMap<_, _> = covered.map(|key| (key.clone(), Vec::new())).collect();
        cases.for_each(|(key, case)| groups.entry(key).or_default().push(case));
        groups
    }

    fn file(&self, key: &str) -> PathBuf {
        self.path.join(format!("{key}{SUFFIX}"))
    }
}

fn failure(change: &Change, case: &CaseReport) -> Failure {
    let parted = change.parting.as_ref().and_then(|parting| case.listed_steps().nth(parting.step - 1));
    let (step, line) = parted.map_or((None, case.line), |(number, step)| (Some(number), step.line));
    let message = match change.kind {
        ChangeKind::New => "the case has no golden".into(),
        _ => format!("differs from its golden: {}", change.headline()),
    };
    let reason = change.parting.as_ref().map(ToString::to_string).filter(|parting| !message.ends_with(parting));
    let reason = Some(change.why().join("; ")).filter(|why| !why.is_empty()).or(reason);
    Failure { reason, ..Failure::new(Cause::Golden, message).at(line, step) }
}
