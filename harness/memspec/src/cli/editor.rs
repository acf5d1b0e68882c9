//! `memspec completions` and `memspec schema`: help for shells and editors.

use anyhow::Result;
use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::output::Destination;
use crate::{case, report};

/// Prints a shell's completions
#[derive(Args)]
pub struct Completions {
    shell: Shell,
    #[command(flatten)]
    destination: Destination,
}

impl Completions {
    pub fn run(self) -> Result<bool> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Command::command(), "memspec", &mut script);
        self.destination.emit(|out| out.write_all(&script)).map(|()| true)
    }
}

/// Prints the JSON Schema of case files, for editors, or of reports
#[derive(Args)]
pub struct Schema {
    #[arg(value_enum, default_value_t)]
    of: Document,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Document {
    #[default]
    Case,
    Report,
}

impl Schema {
    pub fn run(self) -> Result<bool> {
        let schema = match self.of {
            Document::Case => case::schema(),
            Document::Report => report::schema(),
        };
        self.destination.emit(|out| out.write_all(schema.as_bytes())).map(|()| true)
    }
}
