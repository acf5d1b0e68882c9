//! Timings and their baseline. A time is kept as a multiple of a calibration loop's in the same run, which cancels most
//! of the machine's speed and load.

mod baseline;
mod cases;
mod compare;
pub mod render;
mod rounds;

use anyhow::Result;
pub use baseline::{Baseline, holds_only_baselines, is_baseline, is_named_as_baseline};
pub use cases::{Timed, time_cases};
pub use rounds::{ROUNDS, Rounds, calibration_loop, time_calibration};
use serde::{Deserialize, Serialize};

use crate::{
    report::{Diff, Scope, Setup, Unseen},
    stored::require_version,
    target::Target,
};

/// The name, in a folder of goldens, of the baseline of benchmarks that are not cases.
pub const FILE: &str = "timing.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    pub version: u32,
    pub hardware: String,
    /// What ran the cases. Benchmarks that are not cases have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,
    /// Where a case that is absent does not exist. Elsewhere it may just not have been run.
    #[serde(default = "Scope::whole", skip_serializing_if = "is_whole")]
    pub scope: Scope,
    pub timings: Vec<Timing>,
    /// The cases that got no time. Those that are not tolerated fail the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untimed: Vec<Unseen>,
    /// The comparison with the baseline, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Diff>,
}

fn is_whole(scope: &Scope) -> bool {
    *scope == Scope::whole()
}

/// What was timed, and how. Two runs can be compared if they agree in all but the library's version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub target: String,
    #[serde(flatten)]
    pub setup: Setup,
    /// Whether each step's time includes a request to an adapter and its reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub round_trips: bool,
    /// Whether memspec, and so the calibration loop, was built for debugging.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub debug_build: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub name: String,
    /// A case's file.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// A digest of a case's steps, by which it is known after a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<String>,
    pub ratio: f64,
    /// The ends of the ratio's confidence interval.
    pub low: f64,
    pub high: f64,
    /// The median time itself, which is for reading and is never compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nanoseconds: Option<f64>,
}

impl Timings {
    pub fn new(hardware: String, timings: Vec<Timing>) -> Self {
        let (subject, scope, untimed, baseline) = (None, Scope::whole(), Vec::new(), None);
        Self { version: VERSION, hardware, subject, scope, timings, untimed, baseline }
    }

    /// Whether `bytes` are a timing report, and not a report of `check`.
    pub fn is_report(bytes: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Kind {
            timings: Option<serde::de::IgnoredAny>,
        }
        matches!(serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0), Ok(Kind { timings: Some(_) }))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let parsed: Self = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?;
        require_version(parsed.version, VERSION)?;
        Ok(parsed)
    }

    pub fn target(&self) -> Option<&str> {
        Some(&self.subject.as_ref()?.target)
    }

    /// Whether a gate should let the run through. One that timed nothing has shown nothing.
    pub fn holds(&self) -> bool {
        !self.timings.is_empty()
            && self.untimed.iter().all(|case| case.tolerated)
            && self.baseline.as_ref().is_none_or(Diff::holds)
    }
}

impl Subject {
    pub fn of(target: &dyn Target) -> Self {
        let (setup, round_trips) = (target.setup(), target.times_round_trips());
        Self { target: target.name().into(), setup, round_trips, debug_build: cfg!(debug_assertions) }
    }
}
