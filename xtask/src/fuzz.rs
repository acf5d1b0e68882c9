//! `cargo xtask fuzz`: the readers' property tests, for much longer and from a fresh seed.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub struct Fuzz {
    /// How many inputs each property is tried on
    #[arg(long, default_value_t = 100_000)]
    cases: u32,
    /// Repeats an earlier run [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
}

impl Fuzz {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let (cases, seed) = (self.cases, self.seed.unwrap_or_else(|| RandomState::new().hash_one(())));
        let again = format!("cargo xtask fuzz --cases {cases} --seed {seed}");
        eprintln!("to repeat this run: {again}");
        // Optimized for speed, but in the test profile, where an overflow panics.
        let tests = cmd!(shell, "cargo test --package memspec-formats --tests --config profile.test.opt-level=2");
        let tests = tests.env("PROPTEST_CASES", cases.to_string()).env("PROPTEST_RNG_SEED", seed.to_string());
        tests.run().with_context(|| format!("a property failed; to see it again: {again}"))
    }
}
