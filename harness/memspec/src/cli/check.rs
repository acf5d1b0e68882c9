//! `memspec check`.

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use memspec_core::note;

use super::{
    chosen::{CASES, Chosen, filtered, known_of},
    level::LevelOption,
    output::ReportOutput,
    run::PermitOptions,
    target::TargetOptions,
};
use crate::{
    case::Operation,
    golden::{Census, Folder, Mirror, Tolerance},
    judge,
    report::{Cause, Report, Scope, Shard},
    run::{Host, process},
    timing,
    words::{counted, printable},
};

pub(super) const GOLDEN: &str = "golden";
/// Blessing leaves this file among the cases, so that the loss of all their goldens cannot pass for having none.
const BLESSED: (&str, &str) = (".blessed", "These cases have goldens, and `memspec check` fails if they are gone.\n");

/// Runs cases, and checks their expectations, the invariants and the goldens
#[derive(Args)]
pub struct Check {
    /// Case files or folders [default: `cases`, here or in the nearest folder above, or else the built-in suite]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    level: LevelOption,
    /// A list of the target's known differences, which do not fail the run; may be repeated
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    /// Write each case that does not pass into this list of known differences
    #[arg(long, value_name = "FILE")]
    bless_known: Option<PathBuf>,
    /// Run only the cases whose name or file contains TEXT; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Run only the Kth of N equal parts; `memspec merge` joins their JSON reports
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Compare each case's memory with the goldens in DIR [default with no PATH: ./golden, if it exists]
    #[arg(long, value_name = "DIR")]
    golden: Option<PathBuf>,
    /// Write the goldens and remove orphans, unless a case fails
    #[arg(long)]
    bless: bool,
    /// Let a case differ from its golden if no figure grows by more than this, such as 2% or 10MiB
    #[arg(long, value_name = "AMOUNT", conflicts_with = "bless")]
    max_increase: Option<Tolerance>,
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    permits: PermitOptions,
    #[command(flatten)]
    output: ReportOutput,
}

impl Check {
    pub fn run(self) -> Result<bool> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build()?;
        let report = pool.install(|| self.report())?;
        self.output.emit(&report)?;
        Ok(report.holds())
    }

    fn report(&self) -> Result<Report> {
        let Chosen { root, built_in, cases } = Chosen::by(&self.paths)?;
        let own_cases = root.join(CASES);
        let golden = self.golden_folder(&root, built_in)?;
        let golden = golden.as_deref();
        let usual_roots: Vec<_> =
            golden.map(|golden| golden.with_file_name(CASES)).into_iter().chain([CASES.into()]).collect();
        let folder = golden.map(Folder::open).transpose()?;
        let mirror = match &self.paths[..] {
            [] => Mirror::rooted(&own_cases),
            paths => Mirror::new(paths, &usual_roots, folder.as_ref().map_or(&[], Folder::keys))?,
        };
        // Orphans are the business of a whole run. Of several shards, the first reports them and none removes them.
        // Nor does the built-in suite remove any, since it also runs where a user's cases are only mislaid.
        let seeks_orphans = self.filter.is_empty()
            && !(self.bless && built_in)
            && self.shard.is_none_or(|shard| shard.index == 1 && !self.bless);
        let census = if seeks_orphans { mirror.census(&cases) } else { Census::default() };

        let cases = filtered(cases, &self.filter)?;
        let shard = self.shard.map(|shard| shard.of_run(cases.iter().map(|case| case.name.as_str())));
        let cases = if let Some(shard) = shard { shard.select(cases) } else { cases };
        let scope = if self.filter.is_empty() { mirror.scope() } else { Scope::default() };
        let mut operations = cases.iter().flat_map(|case| &case.steps).map(|step| &step.call.operation);
        let target = self.target.open(operations.any(|operation| matches!(operation, Operation::Script(_))))?;
        let host = Host {
            python: self.target.python.clone(),
            permits: self.permits.permits(),
            folder: Some(root.clone()).filter(|root| root != Path::new("")),
        };
        let is_blessed = |list: &&PathBuf| {
            self.bless_known
                .as_ref()
                .is_some_and(|file| *list == file || same_file::is_same_file(list, file).unwrap_or(false))
        };
        let known = known_of(&*target, self.known.iter().filter(|list| !is_blessed(list)))?;
        let mut report =
            Report { scope, built_in, shard, ..judge::run_on(&cases, &self.level.level.of(&*target), &host) };
        report.cases.iter_mut().zip(&cases).for_each(|(report, case)| report.key = mirror.key(&case.file));
        refuse_past_limits(&report)?;
        match &self.bless_known {
            Some(file) => {
                let count = known.bless(file, &mut report)?;
                note!("{} has {}", file.display(), counted(count, "blessed difference"));
            }
            None => known.apply(&mut report),
        }
        if self.output.shows_peak_maps() {
            judge::map_peaks(&mut report, &cases, &*target);
        }
        match folder {
            Some(folder) if self.bless => bless(&folder, &mut report, &census)?,
            Some(folder) => folder.gate(&mut report, &census, self.max_increase)?,
            None => ensure!(self.max_increase.is_none(), "--max-increase needs goldens; name them with --golden DIR"),
        }
        if report.blessed && self.golden.is_none() && !built_in && root.join(GOLDEN).is_dir() && own_cases.is_dir() {
            mark_blessed(&own_cases)?;
        }
        Ok(report)
    }

    /// `--bless` alone may rewrite ./golden only from ./cases, since any other suite would make orphans of all of it.
    fn golden_folder(&self, root: &Path, built_in: bool) -> Result<Option<PathBuf>> {
        let (default, mark) = (root.join(GOLDEN), root.join(CASES).join(BLESSED.0));
        let in_cases = |path: &PathBuf| {
            fs::canonicalize(path).is_ok_and(|path| fs::canonicalize(CASES).is_ok_and(|cases| path.starts_with(cases)))
        };
        let foreign = built_in || !self.paths.iter().all(in_cases);
        let is_kept = default.exists() && !timing::holds_only_baselines(&default);
        Ok(match &self.golden {
            Some(folder) => Some(folder.clone()),
            None if self.bless && foreign && is_kept => {
                bail!("./golden is for the cases in ./cases; name a folder for these with --golden DIR")
            }
            None if !self.bless && self.paths.is_empty() && !is_kept && mark.exists() => bail!(
                "the goldens in {} are gone; restore them or run `memspec check --bless`, or remove {} to do without",
                default.display(),
                mark.display()
            ),
            None => (self.bless || (self.paths.is_empty() && is_kept && default.is_dir())).then_some(default),
        })
    }
}

pub(super) fn mark_blessed(cases: &Path) -> Result<()> {
    let file = cases.join(BLESSED.0);
    if file.exists() {
        Ok(())
    } else {
        fs::write(&file, BLESSED.1).with_context(|| format!("cannot write {}", file.display()))
    }
}

fn refuse_past_limits(report: &Report) -> Result<()> {
    let failures = report.cases.iter().flat_map(|case| case.failures.iter().map(move |failure| (case, failure)));
    let past = failures.filter(|(_, failure)| failure.cause == Cause::Limit);
    let mistakes: Vec<_> = past
        .map(|(case, failure)| printable(&format!("{}:{}: {}", case.file, failure.line, failure.message)))
        .collect();
    ensure!(mistakes.is_empty(), mistakes.join("\nerror: "));
    Ok(())
}

fn bless(folder: &Folder, report: &mut Report, census: &Census) -> Result<()> {
    if !report.holds() {
        note!("nothing was blessed, because a case did not pass");
        return Ok(());
    }
    let _whole = process::uninterrupted();
    let blessing = folder.bless(report, census)?;
    blessing.removed.iter().for_each(|file| note!("removed the orphan {}", file.display()));
    note!("wrote {}", counted(blessing.written.len(), "golden file"));
    report.blessed = true;
    Ok(())
}
