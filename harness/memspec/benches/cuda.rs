//! Times the caching allocator against the driver's own allocation, on one sequence of requests. Prints Markdown.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memspec::{
    target::cuda::{CudaDevice, Driver},
    units::{grouped, human},
};
use memspec_reference::allocator::{Allocator, Device, Settings, SimulatedDevice, Stream};

const ROUNDS: usize = 9;
/// A round allocates and frees this many blocks, of which [`LIVE`] exist at a time.
const BLOCKS: usize = 2048;
const LIVE: usize = 32;

fn main() -> Result<()> {
    match Driver::open() {
        Ok(driver) if driver.is_simulated() => eprintln!("On the simulated driver, not a GPU:\n\n{}", report(&driver)?),
        Ok(driver) => print!("{}", report(&driver)?),
        Err(why) => eprintln!("Cached against raw allocation was not timed: {why}."),
    }
    Ok(())
}

pub fn report(driver: &Driver) -> Result<String> {
    let device = || CudaDevice::new(driver, SimulatedDevice::DEFAULT_CAPACITY);
    let (mut raw, mut cached) = (device(), Allocator::new(device(), Settings::default()));
    let (mut raw_time, mut cached_time) = (Duration::MAX, Duration::MAX);
    for _ in 0..ROUNDS {
        raw_time = raw_time.min(round(
            &mut raw,
            |raw, size| Some((raw.allocate(size)?, size)),
            |raw, (address, size)| raw.free(address, size),
        )?);
        cached_time = cached_time.min(round(
            &mut cached,
            |cached, size| cached.allocate(size, Stream::DEFAULT).ok(),
            Allocator::free,
        )?);
    }
    let nanoseconds = |time: Duration| grouped((time.as_nanos() / BLOCKS as u128) as u64);
    Ok(format!(
        "{}: the CUDA context takes {}, with whatever else is on the card.\n\n\
         | Allocation | ns to allocate and free | Ratio to cached |\n|---|--:|--:|\n\
         | cached | {} | 1 |\n| raw | {} | {:.1} |\n",
        driver.card(),
        human(driver.context_bytes()),
        nanoseconds(cached_time),
        nanoseconds(raw_time),
        raw_time.div_duration_f64(cached_time),
    ))
}

/// The sizes go through the powers of two from 512 B to 32 MiB, in a scattered order.
fn round<Source, Block>(
    source: &mut Source,
    allocate: impl Fn(&mut Source, u64) -> Option<Block>,
    free: impl Fn(&mut Source, Block),
) -> Result<Duration> {
    let mut live: [Option<Block>; LIVE] = Default::default();
    let start = Instant::now();
    for number in 0..BLOCKS {
        let block = allocate(source, 512 << (number * 7 % 17)).context("the GPU refused an allocation")?;
        if let Some(oldest) = live[number % LIVE].replace(block) {
            free(source, oldest);
        }
    }
    live.into_iter().flatten().for_each(|block| free(source, block));
    Ok(start.elapsed())
}
