//! `memspec fit`.

use std::{ffi::OsString, num::NonZeroU64};

use anyhow::Result;
use clap::Args;

use super::{
    output::PlainOutput,
    run::{JobOptions, PermitOptions},
};
use crate::{
    golden::Tolerance,
    run::fit::{self, Goal, Range},
};

/// Finds the largest batch, length or other whole number with which a script fits
#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    goal: GoalOptions,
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

/// What a search for `{}` looks for.
#[derive(Args)]
pub struct GoalOptions {
    /// The least number to try
    #[arg(long, value_name = "N", default_value_t = 1)]
    min: u64,
    /// The greatest number to try
    #[arg(long, value_name = "N")]
    max: Option<u64>,
    /// Try only multiples of N
    #[arg(long, value_name = "N", default_value = "1")]
    step: NonZeroU64,
    /// Count a number only if it leaves this much of the card, such as 10% or 2GiB
    #[arg(long, value_name = "AMOUNT")]
    pub headroom: Option<Tolerance>,
}

impl GoalOptions {
    pub fn goal(&self) -> Goal {
        Goal { range: Range { min: self.min, max: self.max, step: self.step }, headroom: self.headroom }
    }
}

impl Fit {
    pub fn run(self) -> Result<bool> {
        let Self { goal, job, permits, output, command } = self;
        let found = fit::fit(&job.job(command, &permits)?, goal.goal())?;
        output.emit(&found, |found, out| fit::text::write(found, output.destination.palette(), out))?;
        Ok(found.largest.is_some())
    }
}
