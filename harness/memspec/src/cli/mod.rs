//! The command line.

mod bench;
mod check;
mod chosen;
mod cleanup;
mod diff;
mod earlier;
mod editor;
mod fit;
mod fuzz;
mod github;
mod init;
mod level;
mod merge;
mod output;
mod replay;
mod run;
mod size;
mod sweep;
mod target;
mod tune;
mod values;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use cleanup::Cleanup;
use memspec_core::note;

/// Says to the byte, with no GPU, how much memory tensors and models take.
#[derive(Parser)]
#[command(
    name = "memspec",
    version,
    after_help = "Exit status: 0, all held; 1, something did not; 2, bad usage or input."
)]
enum Command {
    Check(check::Check),
    Bench(bench::Bench),
    Diff(diff::Diff),
    Size(size::Size),
    Replay(replay::Replay),
    Tune(tune::Tune),
    Run(run::Run),
    Fit(fit::Fit),
    Sweep(sweep::Sweep),
    Fuzz(fuzz::Fuzz),
    Merge(merge::Merge),
    Github(github::Github),
    Init(init::Init),
    Completions(editor::Completions),
    Schema(editor::Schema),
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    match Cleanup::arm().and_then(|_armed| dispatch(command)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            note!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Gives whether all held.
fn dispatch(command: Command) -> Result<bool> {
    match command {
        Command::Check(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Size(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Fit(command) => command.run(),
        Command::Sweep(command) => command.run(),
        Command::Fuzz(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Github(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Schema(command) => command.run(),
    }
}
