//! The harness: the case language, the judge that holds a target's facts to it, goldens and reports.
//!
//! It starts no process and reaches no network. Whatever does is a [`target::Target`] or a [`judge::Sources`] of its caller's.

#![forbid(unsafe_code)]

/// As `eprintln!`, which panics if the reader has gone away.
#[macro_export]
macro_rules! note {
    ($($words:tt)+) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($words)+)));
    }};
}

pub use level::Level;
pub use memspec_reference::{self as reference, DType, Location, MemoryFormat, Release, Scalar};

pub mod case;
pub mod fact;
pub mod golden;
pub mod gpu;
pub mod judge;
mod level;
pub mod report;
mod stored;
pub mod suite;
pub mod table;
pub mod target;
pub mod testing;
pub mod timing;
pub mod units;
pub mod words;
mod yaml;
