//! The checks that need data from outside the repository.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use crate::matrix::{self, Libraries};

const SUBJECTS: [&str; 5] = ["tensors", "models", "allocator", "questions", "checkpoints"];

pub fn run(shell: &Shell, data: &Path, libraries: &Libraries) -> Result<()> {
    let data = std::path::absolute(data)?;
    crate::conformance_replay::run(shell, &data)?;
    let folders = SUBJECTS.map(|subject| data.join("conformance").join(subject));
    matrix::run(shell, libraries, &folders)
}
