//! `memspec bench`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use memspec_core::note;

use super::{
    check::GOLDEN,
    chosen::{CASES, Chosen, filtered, known_of},
    level::LevelOption,
    output::{Destination, MarkdownFormat, write_json},
    target::TargetOptions,
};
use crate::{
    case::Case,
    golden::Mirror,
    hardware, judge,
    report::{CaseReport, Outcome, Scope, Unseen},
    run::process,
    target::Target,
    timing::{self, Baseline, ROUNDS, Subject, Timing, Timings, render},
};

/// Times cases on a target, and compares them with its baseline
#[derive(Args)]
pub struct Bench {
    /// Case files or folders [default: `cases`, here or in the nearest folder above, or else the built-in suite]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    level: LevelOption,
    /// A list of the target's known differences, which are not timed and do not fail the run; may be repeated
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    /// Time only the cases whose name or file contains TEXT; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// The folder that holds the baseline, as TARGET.timing.json [default: ./golden]
    #[arg(long, value_name = "DIR")]
    golden: Option<PathBuf>,
    /// Make these times the baseline, unless a case fails
    #[arg(long)]
    bless: bool,
    /// The form of the result
    #[arg(long, value_enum, default_value_t)]
    format: MarkdownFormat,
    #[command(flatten)]
    destination: Destination,
}

impl Bench {
    pub fn run(self) -> Result<bool> {
        let Chosen { root, built_in, cases } = Chosen::by(&self.paths)?;
        let cases = filtered(cases, &self.filter)?;
        let golden = &self.golden.clone().unwrap_or(root.join(GOLDEN));
        // Keys start from the project's folder, so that several folders of cases can share a baseline.
        let here = env::current_dir()?;
        let roots = [golden.with_file_name(".")].into_iter().chain(here.ancestors().map(PathBuf::from));
        let mirror = match &self.paths[..] {
            [] if built_in => Mirror::rooted(Path::new("")),
            [] => Mirror::new(&[root.join(CASES)], &Vec::from_iter(roots), &[])?,
            paths => Mirror::new(paths, &Vec::from_iter(roots), &[])?,
        };

        let target = self.target.open(false)?;
        // The built-in suite also runs where a user's cases are only mislaid, so it speaks for no times but its own.
        let scope = if self.filter.is_empty() && !built_in { mirror.scope() } else { Scope::default() };
        let mut run = Timings { subject: Some(Subject::of(&*target)), scope, ..Timings::new(hardware(), Vec::new()) };
        let baseline = Baseline::of(target.name(), golden);
        self.destination.spare([&baseline.file])?;
        let earlier = if self.bless { None } else { baseline.read()? };
        let advice =
            || format!("{} does not apply; bless again, or name a folder with --golden", baseline.file.display());
        earlier.iter().try_for_each(|earlier| earlier.require_alike(&run)).with_context(advice)?;

        let passed = self.screen(cases, target, &mirror, &mut run)?;
        self.time(&passed, &mirror, &mut run)?;
        run.baseline = earlier.map(|earlier| earlier.diff_to(&run)).transpose()?;
        match (self.bless, run.holds()) {
            (true, true) => {
                let _whole = process::uninterrupted();
                baseline.bless(&run)?;
                note!("wrote {}", baseline.file.display());
            }
            (true, false) => note!("nothing was blessed, because a case could not be timed"),
            _ if run.baseline.is_none() => {
                note!("no baseline was compared; --bless writes {}", baseline.file.display())
            }
            _ => {}
        }
        self.destination.emit(|out| match self.format {
            MarkdownFormat::Text => render::write(&run, out),
            MarkdownFormat::Json => write_json(&run, out),
            MarkdownFormat::Markdown => out.write_all(render::markdown(&run).as_bytes()),
        })?;
        Ok(run.holds())
    }

    /// Checks the cases, since a wrong answer can come at any speed. Returns those that pass, and enters the rest in `run`.
    fn screen(
        &self,
        cases: Vec<Case>,
        target: Box<dyn Target>,
        mirror: &Mirror,
        run: &mut Timings,
    ) -> Result<Vec<(Case, CaseReport)>> {
        let reads_files = |case: &Case| case.steps.iter().any(|it| !it.call.operation.runs_on_target());
        let (elsewhere, cases): (Vec<_>, Vec<_>) = cases.into_iter().partition(reads_files);
        let why = "checkpoints, traces and scripts do not run on a target";
        run.untimed.extend(elsewhere.iter().map(|case| untimed(case, mirror, why.into(), true)));

        let known = known_of(&*target, &self.known)?;
        let mut report = judge::run(&cases, &self.level.level.of(&*target));
        known.apply(&mut report);
        let (passed, others): (Vec<_>, Vec<_>) =
            cases.into_iter().zip(report.cases).partition(|(_, report)| report.outcome == Outcome::Passed);
        run.untimed
            .extend(others.iter().map(|(case, report)| untimed(case, mirror, shortfall(report), report.holds())));
        Ok(passed)
    }

    fn time(&self, cases: &[(Case, CaseReport)], mirror: &Mirror, run: &mut Timings) -> Result<()> {
        let progress =
            ProgressBar::new(ROUNDS as u64).with_style(ProgressStyle::with_template("round {pos} of {len}")?);
        let open = || {
            progress.inc(1);
            self.target.open(false)
        };
        let results = timing::time_cases(cases, open, timing::time_calibration);
        progress.finish_and_clear();
        for ((case, _), result) in cases.iter().zip(results?) {
            match result {
                Ok(timing) => run.timings.push(Timing { key: mirror.key(&case.file), ..timing }),
                Err(why) => run.untimed.push(untimed(case, mirror, why, false)),
            }
        }
        Ok(())
    }
}

fn untimed(case: &Case, mirror: &Mirror, reason: String, tolerated: bool) -> Unseen {
    Unseen { key: mirror.key(&case.file), name: Some(case.name.clone()), reason, tolerated }
}

fn shortfall(case: &CaseReport) -> String {
    match case.failures.first() {
        Some(failure) if case.known.is_none() => format!("it fails at line {}: {}", failure.line, failure.explained()),
        _ => case.shortfall(),
    }
}
