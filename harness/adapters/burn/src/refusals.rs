//! burn refuses by panicking. So does a bug in the adapter, which must not pass for a refusal.

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
    process,
};

pub enum Stop {
    /// burn's own words.
    Refused(String),
    Unsupported(String),
}

pub fn unsupported<T>(why: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Unsupported(why.into()))
}

/// Makes a panic in the adapter's own source end the process.
pub fn listen() {
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        if panic.location().is_some_and(|place| Path::new(place.file()).parent() == Path::new(file!()).parent()) {
            process::exit(101);
        }
    }));
}

pub fn burn<T>(call: impl FnOnce() -> T) -> Result<T, Stop> {
    panic::catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Stop::Refused(text.unwrap_or("it panicked").split_whitespace().collect::<Vec<_>>().join(" "))
    })
}
