//! `memspec diff`.

use anyhow::Result;
use clap::Args;

use super::output::{Destination, PageFormat, write_json};
use crate::{
    diff::{self, Places, Side},
    golden::Tolerance,
    report::{html, markdown, text},
};

/// Compares two runs: git revisions, folders of goldens, snapshots, or JSON reports of check, bench, run or replay
#[derive(Args)]
pub struct Diff {
    /// The earlier run
    old: String,
    /// The later run
    new: String,
    /// Exit with 0 if no figure grows by more than this, such as 2% or 10MiB
    #[arg(long, value_name = "AMOUNT")]
    max_increase: Option<Tolerance>,
    #[command(flatten)]
    places: Places,
    /// The form of the result
    #[arg(long, value_enum, default_value_t)]
    format: PageFormat,
    #[command(flatten)]
    destination: Destination,
}

impl Diff {
    pub fn run(self) -> Result<bool> {
        self.destination.spare([&self.old, &self.new])?;
        let diff = diff::between(
            Side::open(&self.old, &self.places)?,
            Side::open(&self.new, &self.places)?,
            self.max_increase,
        )?;
        self.destination.emit(|out| match self.format {
            PageFormat::Text => text::write_diff(&diff, out),
            PageFormat::Json => write_json(&diff, out),
            PageFormat::Markdown => {
                out.write_all(markdown::diff_with(&diff, &super::github::files_address()).as_bytes())
            }
            PageFormat::Html => out.write_all(html::diff(&diff).as_bytes()),
        })?;
        Ok(diff.holds())
    }
}
