//! Readers of the values that several commands take.

use std::time::Duration;

use memspec_reference::allocator::SimulatedDevice;

use crate::units::{human, parse_integer};

pub fn capacity(text: &str) -> Result<u64, String> {
    let bytes = u64::try_from(parse_integer(text)?).ok().filter(|&bytes| bytes <= SimulatedDevice::MAX_CAPACITY);
    bytes.ok_or_else(|| format!("a capacity lies between 0 and {}", human(SimulatedDevice::MAX_CAPACITY)))
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}
