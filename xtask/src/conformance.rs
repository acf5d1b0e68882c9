//! The checks that need data from outside the repository.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

const SUBJECTS: [&str; 4] = ["tensors", "models", "allocator", "questions"];

pub fn run(shell: &Shell, data: &Path) -> Result<()> {
    let data = std::path::absolute(data)?;
    crate::conformance_replay::run(shell, &data)?;
    let folders = SUBJECTS.map(|subject| data.join("conformance").join(subject));
    Ok(cmd!(shell, "cargo run --release -- check {folders...}").run()?)
}
