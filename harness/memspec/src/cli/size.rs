//! `memspec size`.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memspec_reference::{DType, allocator::Settings};

use super::output::{Destination, MarkdownFormat, write_json};
use crate::{
    size::{Checkpoint, Optimizer, Plan, Report, Source, render},
    words::{printable, unknown},
};

/// Reading a header is mostly waiting for a disk or a server.
const FILES_AT_ONCE: usize = 8;

/// Sizes a checkpoint from its headers: PyTorch's formats, safetensors, GGUF, ONNX or NumPy's
#[derive(Args)]
#[command(after_help = "For hf://, `hf auth login` or HF_TOKEN gives access to private and gated models, HF_ENDPOINT \
    names a mirror, and HF_HUB_OFFLINE=1 reads only the cache.")]
pub struct Size {
    /// A file, an index of shards, a distributed checkpoint's .metadata, a folder, or hf://OWNER/NAME[@REVISION][/PATH]
    path: PathBuf,
    /// Cast the floating-point tensors to this dtype before they are loaded
    #[arg(long, value_parser = dtype)]
    dtype: Option<DType>,
    /// Add gradients and this optimizer's state
    #[arg(long, value_enum, ignore_case = true)]
    optimizer: Option<Optimizer>,
    /// The allocator's settings, as in PYTORCH_ALLOC_CONF
    #[arg(long, value_name = "SETTINGS")]
    alloc_conf: Option<Settings>,
    /// Group modules by the first N parts of their names [default: as many as keep the table short]
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    /// The form of the result
    #[arg(long, value_enum, default_value_t)]
    format: MarkdownFormat,
    #[command(flatten)]
    destination: Destination,
}

impl Size {
    pub fn run(self) -> Result<bool> {
        // Errors quote names from the files.
        let report = self.report().map_err(|error| anyhow!(printable(&format!("{error:#}"))))?;
        let every_row = self.depth.is_some();
        self.destination.emit(|out| match self.format {
            MarkdownFormat::Text => render::text(&report, every_row, out),
            MarkdownFormat::Json => write_json(&report, out),
            MarkdownFormat::Markdown => render::markdown(&report, every_row, out),
        })?;
        Ok(true)
    }

    fn report(&self) -> Result<Report> {
        let plan = Plan::new(self.dtype, self.optimizer, self.alloc_conf.clone().unwrap_or_default())?;
        let source = match self.path.to_str().and_then(|path| path.strip_prefix("hf://")) {
            Some(address) => Source::on_hub(address)?,
            None => Source::on_disk(&self.path)?,
        };
        let style = ProgressStyle::with_template("reading headers: {pos} of {len} files")?;
        let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(FILES_AT_ONCE).build()?;
        let checkpoint = pool.install(|| Checkpoint::read(&source, &progress))?;
        Report::new(self.path.display().to_string(), checkpoint, &plan, self.depth)
    }
}

fn dtype(name: &str) -> Result<DType, String> {
    DType::named(name).ok_or_else(|| unknown("dtype", name, DType::NAMES))
}
