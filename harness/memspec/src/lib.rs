//! Runs declarative cases about tensor memory against a target, judges the facts that come back, and reports.
//!
//! ```
//! use memspec::{case, judge, report::Outcome, target::Reference};
//!
//! let text = "
//! steps:
//!   - randn: {out: x, shape: [10000, 100], device: cuda}
//!     expect: {nbytes: 4000000, allocated: 4000256}
//! ";
//! let cases = case::parse("rounding.yaml".as_ref(), text.as_bytes())?;
//! assert_eq!(judge::run(&cases, &Reference).cases[0].outcome, Outcome::Passed);
//! # Ok::<(), case::Mistake>(())
//! ```

/// As `eprintln!`, which panics if the reader has gone away.
macro_rules! note {
    ($($words:tt)+) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($words)+)));
    }};
}

pub mod case;
pub mod cli;
pub mod diff;
pub mod fact;
pub mod fuzz;
mod github;
pub mod golden;
pub mod gpu;
pub mod judge;
mod process;
pub mod replay;
pub mod report;
pub mod run;
pub mod simgpu;
pub mod size;
mod stored;
pub mod suite;
mod table;
pub mod target;
pub mod timing;
pub mod units;
mod words;
mod yaml;
