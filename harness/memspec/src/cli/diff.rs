//! `memspec diff`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::output::{Destination, write_json};
use crate::{
    diff::{self, Places, Side},
    golden::Tolerance,
    report::{markdown, text},
};

/// Compares the memory of two runs: folders of goldens, JSON reports, timing reports or git revisions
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
    format: Format,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

impl Diff {
    pub fn run(self) -> Result<bool> {
        let diff = diff::between(
            Side::open(&self.old, &self.places)?,
            Side::open(&self.new, &self.places)?,
            self.max_increase,
        )?;
        self.destination.emit(|out| match self.format {
            Format::Text => text::write_diff(&diff, out),
            Format::Json => write_json(&diff, out),
            Format::Markdown => out.write_all(markdown::diff(&diff).as_bytes()),
        })?;
        Ok(diff.holds())
    }
}
