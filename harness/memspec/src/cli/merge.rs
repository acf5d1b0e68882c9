//! `memspec merge`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::output::ReportOutput;
use crate::report::{self, Report};

/// Joins the JSON reports of shards into one, or renders a report in another format
#[derive(Args)]
pub struct Merge {
    /// Reports of `memspec check --format json`
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: ReportOutput,
}

impl Merge {
    pub fn run(self) -> Result<bool> {
        self.output.destination.spare(&self.reports)?;
        let report = read(&self.reports)?;
        self.output.emit(&report)?;
        Ok(report.holds())
    }
}

fn read(files: &[PathBuf]) -> Result<Report> {
    let read = |file: &PathBuf| Report::parse(&fs::read(file)?);
    let reports = files.iter().map(|file| read(file).with_context(|| format!("cannot read {}", file.display())));
    report::merge(reports.collect::<Result<_>>()?)
}
