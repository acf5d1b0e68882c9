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

pub mod cli;
pub mod diff;
pub mod fuzz;
mod github;
mod hardware;
pub mod judge;
pub mod target;

pub use hardware::hardware;
pub use memspec_core::{DType, Level, Location, MemoryFormat, Release, Scalar};
pub use memspec_core::{case, case_tests, fact, golden, gpu, reference, report, suite, testing, timing, units};
use memspec_core::{table, words};
pub use memspec_replay as replay;
pub use memspec_run::{self as run, simgpu};
pub use memspec_size as size;
