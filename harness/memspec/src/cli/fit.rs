//! `memspec fit`.

use std::{ffi::OsString, num::NonZeroU64};

use anyhow::Result;
use clap::Args;

use super::{
    output::PlainOutput,
    run::{JobOptions, PermitOptions},
};
use crate::run::fit::{self, Range};

/// Finds the largest batch, length or other whole number with which a script fits
#[derive(Args)]
pub struct Fit {
    /// The least number to try
    #[arg(long, value_name = "N", default_value_t = 1)]
    min: u64,
    /// The greatest number to try
    #[arg(long, value_name = "N")]
    max: Option<u64>,
    /// Try only multiples of N
    #[arg(long, value_name = "N", default_value = "1")]
    step: NonZeroU64,
    #[command(flatten)]
    job: JobOptions,
    #[command(flatten)]
    permits: PermitOptions,
    #[command(flatten)]
    output: PlainOutput,
    /// With {} for the number, as in `python train.py --batch-size {}`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Fit {
    pub fn run(self) -> Result<bool> {
        let Self { min, max, step, job, permits, output, command } = self;
        let found = fit::fit(&job.job(command, &permits)?, Range { min, max, step })?;
        output.emit(&found, |found, out| fit::text::write(found, output.destination.palette(), out))?;
        Ok(found.largest.is_some())
    }
}
