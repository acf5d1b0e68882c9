//! `memspec replay`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use memspec_reference::allocator::Ties;

use super::{
    output::{Destination, write_json},
    values::capacity,
};
use crate::{
    case::{AllocConf, Device},
    replay::{self, DeviceReplay, Omission, Source},
};

/// Replays a PyTorch memory snapshot, explains its peak, and predicts it under other settings
#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    input: Input,
    /// Predict the run under this PYTORCH_ALLOC_CONF; "" means PyTorch's defaults [default: the recorded settings]
    #[arg(long, value_name = "SETTINGS")]
    alloc_conf: Option<AllocConf>,
    /// The form of the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
}

/// The options that `replay` and `tune` share.
#[derive(Args)]
pub(super) struct Input {
    /// A file from torch.cuda.memory._dump_snapshot
    pub snapshot: PathBuf,
    /// The memory that the allocator can get, such as 23.5GiB: the card's, less the CUDA context's
    #[arg(long, value_name = "SIZE", value_parser = capacity)]
    pub capacity: Option<u64>,
    /// Which of two equal free blocks is taken [default: the rule that matches more recorded addresses]
    #[arg(long, value_name = "RULE", value_parser = PossibleValuesParser::new(["oldest", "address"]).map(ties))]
    pub ties: Option<Ties>,
}

fn ties(rule: String) -> Ties {
    if rule == "address" { Ties::Address } else { Ties::Oldest }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Html,
}

impl Replay {
    pub fn run(self) -> Result<bool> {
        let Input { snapshot, capacity, ties } = self.input;
        let device = Device { capacity, alloc_conf: self.alloc_conf, ties, release: None };
        let replay = replay::replay(&Source::open(&snapshot)?, &device, self.format == Format::Html);
        self.destination.emit(|out| match self.format {
            Format::Text => replay::text::write(&replay, out),
            Format::Json => write_json(&replay, out),
            Format::Html => out.write_all(replay::html::draw(&replay).as_bytes()),
        })?;
        // To explain a snapshot that has no trace is to do all that was asked.
        let explains = device.alloc_conf.is_none() && device.capacity.is_none();
        let is_bare = |device: &DeviceReplay| explains && device.partial == Some(Omission::Trace);
        Ok(replay.devices.iter().all(|device| device.fits.unwrap_or_else(|| is_bare(device))))
    }
}
