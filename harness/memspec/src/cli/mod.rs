//! The command line.

mod check;

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Parser;

/// Says to the byte, with no GPU, how much memory tensors and models take.
#[derive(Parser)]
#[command(
    name = "memspec",
    version,
    after_help = "Exit status: 0, all held; 1, something did not; 2, bad usage or input."
)]
enum Command {
    Check(check::Check),
}

pub fn main() -> ExitCode {
    let held = match Command::parse() {
        Command::Check(check) => check.run(),
    };
    match held {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Writes a result to a file, or else to standard output. A reader that has gone away is not an error.
fn emit(file: Option<&Path>, render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        render(&mut out).and_then(|()| out.flush())
    };
    match file {
        Some(file) => File::create(file)
            .and_then(|mut out| write(&mut out))
            .with_context(|| format!("cannot write {}", file.display())),
        None => match write(&mut io::stdout().lock()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other.context("cannot write the result"),
        },
    }
}
