//! Reads pickles, checkpoints and PyTorch's memory snapshots into plain data. Nothing that a file names is ever run.

#![forbid(unsafe_code)]

pub mod checkpoint;
pub mod pickle;
pub mod snapshot;
