//! `memspec tune`.

use anyhow::Result;
use clap::Args;

use super::{output::PlainOutput, replay::Input};
use crate::replay::{Source, text, tune::tune};

/// Ranks allocator settings by the smallest device that a PyTorch memory snapshot fits
#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: PlainOutput,
}

impl Tune {
    pub fn run(self) -> Result<bool> {
        let tuning = tune(&Source::open(&self.input.snapshot)?, self.input.capacity, self.input.ties)?;
        self.output.emit(&tuning, text::write_tuning)?;
        Ok(tuning.recommended.is_some())
    }
}
