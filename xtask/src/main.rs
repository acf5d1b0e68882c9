//! The project's own tasks: `cargo xtask --help`.

mod conformance;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Runs all that CI runs: formatting, lints, tests, the suite and, given DATA, conformance
    Ci { data: Option<PathBuf> },
    /// Checks memspec against the answers that were recorded from PyTorch under DATA
    Conformance { data: PathBuf },
}

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    match Task::parse() {
        Task::Ci { data } => ci(&shell, data.as_deref()),
        Task::Conformance { data } => conformance::run(&shell, &data),
    }
}

fn ci(shell: &Shell, data: Option<&Path>) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    cmd!(shell, "cargo test --workspace").run()?;
    cmd!(shell, "cargo run --release -- check").run()?;
    data.map_or(Ok(()), |data| conformance::run(shell, data))
}
