//! `memspec check`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::emit;
use crate::{case::Case, judge, report::text, suite, target::Reference};

/// Runs cases, and checks their expectations and the invariants
#[derive(Args)]
pub struct Check {
    /// Case files or folders [default: ./cases, or the built-in suite where there is no such folder]
    paths: Vec<PathBuf>,
    /// What to run the cases against
    #[arg(long, value_enum, default_value_t)]
    target: TargetName,
    /// Run only the cases whose name or file contains TEXT; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Show each case's memory step by step
    #[arg(long, short)]
    verbose: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the report to FILE in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum TargetName {
    #[default]
    Reference,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Check {
    pub fn run(self) -> Result<bool> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build()?;
        let target = match self.target {
            TargetName::Reference => Reference,
        };
        let report = pool.install(|| self.cases().map(|cases| judge::run(&cases, &target)))?;
        emit(self.output.as_deref(), |out| match self.format {
            Format::Text => text::write(&report, self.verbose, out),
            Format::Json => serde_json::to_writer(&mut *out, &report).map_err(Into::into).and_then(|()| writeln!(out)),
        })?;
        Ok(report.holds())
    }

    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = match &self.paths[..] {
            [] if Path::new("cases").is_dir() => suite::load(&["cases".into()])?,
            [] => suite::built_in()?,
            paths => suite::load(paths)?,
        };
        ensure!(!cases.is_empty(), "found no .yaml or .yml file to run");
        let matches =
            |case: &Case, text: &String| case.name.contains(text) || case.file.to_string_lossy().contains(text);
        for text in &self.filter {
            ensure!(cases.iter().any(|case| matches(case, text)), "no case matches the filter `{text}`");
        }
        cases.retain(|case| self.filter.is_empty() || self.filter.iter().any(|text| matches(case, text)));
        Ok(cases)
    }
}
