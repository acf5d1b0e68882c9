//! The model of a machine's GPUs, which are all alike, as one process sees them.

mod account;
pub mod card;
pub mod code;
pub mod devices;
mod memory;
mod streams;
mod writes;

use std::{
    env,
    str::FromStr,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

pub use account::{Account, Terms};
pub use memory::{Kind, Memory, PAGE};
pub use streams::{DEFAULT_STREAM, Streams};
pub use writes::Writes;

/// The numbers are CUDA's, on which its runtime and its driver agree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Error {
    InvalidValue = 1,
    OutOfMemory = 2,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    NoKernelImage = 209,
    InvalidHandle = 400,
    IllegalState = 401,
    NotReady = 600,
    NotModelled = 801,
    NotWhileCapturing = 900,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Names a stream, an event or a piece of physical memory.
pub type Handle = u64;

pub struct Gpu {
    pub memory: Memory,
    pub streams: Streams,
    pub writes: Writes,
}

impl Gpu {
    const DEFAULT_CAPACITY: u64 = 80 << 30;

    pub fn new(capacity: u64) -> Self {
        Self { memory: Memory::new(Terms::new(capacity)), streams: Streams::default(), writes: Writes::default() }
    }
}

/// The process's GPUs.
pub fn gpu() -> MutexGuard<'static, Gpu> {
    static GPU: LazyLock<Mutex<Gpu>> =
        LazyLock::new(|| Gpu::new(setting("CAPACITY").unwrap_or(Gpu::DEFAULT_CAPACITY)).into());
    GPU.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mistaken setting ends the process, which would otherwise be measured on the wrong card.
fn setting<T: FromStr>(name: &str) -> Option<T> {
    let name = format!("MEMSPEC_SIMGPU_{name}");
    let text = env::var_os(&name)?;
    text.to_str().and_then(|text| text.parse().ok()).or_else(|| {
        eprintln!("error: {name} must be a whole number, not {text:?}");
        std::process::exit(2)
    })
}

pub fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}
