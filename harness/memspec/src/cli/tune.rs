//! `memspec tune`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{
    output::{Destination, write_json},
    replay::Input,
};
use crate::replay::{Source, text, tune::tune};

/// Ranks allocator settings by the smallest device that a PyTorch memory snapshot fits
#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    input: Input,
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
}

impl Tune {
    pub fn run(self) -> Result<bool> {
        let tuning = tune(&Source::open(&self.input.snapshot)?, self.input.capacity, self.input.ties)?;
        self.destination.emit(|out| match self.format {
            Format::Text => text::write_tuning(&tuning, out),
            Format::Json => write_json(&tuning, out),
        })?;
        Ok(tuning.recommended.is_some())
    }
}
