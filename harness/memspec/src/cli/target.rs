//! The options that choose a target.

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::target::{Reference, Target};

#[derive(Args)]
pub struct TargetOptions {
    /// What to run the cases against
    #[arg(long, value_enum, default_value_t)]
    target: Name,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Name {
    #[default]
    Reference,
    Cuda,
}

impl TargetOptions {
    pub fn open(&self) -> Result<Box<dyn Target>> {
        Ok(match self.target {
            Name::Reference => Box::new(Reference),
            Name::Cuda => Box::new(crate::target::Cuda::open()),
        })
    }
}
