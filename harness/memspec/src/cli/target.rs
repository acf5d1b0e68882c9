//! The options that choose a target.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use super::values::seconds;
use crate::{
    target::{Adapter, Python, Reference, Target},
    words::{self, printable},
};

const BUILT_IN: [&str; 7] = ["reference", "torch", "numpy", "mlx", "candle", "burn", "cuda"];

#[derive(Args)]
pub struct TargetOptions {
    /// What to run against: reference, torch, numpy, mlx, candle, burn, cuda, or the command line of an adapter
    #[arg(long, value_name = "TARGET", default_value = "reference")]
    target: String,
    /// The Python, or its environment, for torch, numpy, mlx and scripts [default: the active one]
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Run torch on a GPU in place of the simulated one
    #[arg(long)]
    real_gpu: bool,
    /// How long an adapter may take to start, or over one step
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

impl TargetOptions {
    pub fn open(&self, has_scripts: bool) -> Result<Box<dyn Target>> {
        let target = self.target.as_str();
        ensure!(!self.real_gpu || matches!(target, "torch" | "cuda"), "--real-gpu is for --target torch");
        ensure!(
            self.python.is_none() || has_scripts || matches!(target, "torch" | "numpy" | "mlx"),
            "--python is for scripts, and for --target torch, numpy or mlx"
        );
        let python = || Python::new(self.python.as_deref());
        Ok(match target {
            "reference" => Box::new(Reference),
            "torch" => Box::new(python()?.torch(self.real_gpu, self.timeout)?),
            "numpy" => Box::new(python()?.numpy(self.timeout)?),
            "mlx" => Box::new(python()?.mlx(self.timeout)?),
            "candle" | "burn" => Box::new(self.built_apart(target)?),
            "cuda" => Box::new(crate::target::Cuda::open()),
            line => Box::new(self.command(line)?),
        })
    }

    fn built_apart(&self, library: &str) -> Result<Adapter> {
        let name = format!("memspec-{library}");
        let beside = env::current_exe().ok().map(|memspec| memspec.with_file_name(&name)).filter(|path| path.is_file());
        let program = beside.unwrap_or(name.into());
        let advice = format!(
            "{library} is its own program: in memspec's source, run `cargo install --locked --path harness/adapters/{library}`"
        );
        advised(Adapter::open(move || Command::new(&program), self.timeout), advice)
    }

    /// The line is split as a shell would split it, unless the whole of it names a file.
    fn command(&self, line: &str) -> Result<Adapter> {
        let words = if Path::new(line).is_file() { Some(vec![line.into()]) } else { shlex::split(line) };
        let words = words.filter(|words| !words.is_empty()).context("--target is empty or has an open quote")?;
        let advice = printable(&words::unknown("target", &words[0], BUILT_IN));
        let is_word = words.len() == 1 && !line.contains(std::path::is_separator);
        let command = move || {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            command
        };
        let opened = Adapter::open(command, self.timeout);
        if is_word { advised(opened, advice) } else { opened }
    }
}

/// Gives `advice` where the program was not found.
fn advised(opened: Result<Adapter>, advice: String) -> Result<Adapter> {
    opened.map_err(|error| match error.downcast_ref().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::NotFound) => anyhow!(advice),
        _ => error,
    })
}
