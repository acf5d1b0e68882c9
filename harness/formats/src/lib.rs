//! Reads pickles, checkpoints and PyTorch's memory snapshots into plain data. Nothing that a file names is ever run.

pub mod checkpoint;
pub mod pickle;
pub mod snapshot;
