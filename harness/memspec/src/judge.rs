//! The harness's judge, with `size`, `replay` and `run` as the sources of the steps that read or run files.

use std::path::Path;

use memspec_core::judge::{self, Sources};
pub use memspec_core::judge::{Known, map_peaks};

use crate::{
    case::{Case, Device, Script},
    fact::Gap,
    replay,
    report::{CaseReport, Report},
    run::{self, Host},
    size,
    target::{Answer, Target},
};

/// Runs the cases in parallel, on the current rayon pool. The report keeps their order.
pub fn run(cases: &[Case], target: &dyn Target) -> Report {
    run_on(cases, target, &Host::default())
}

/// As [`run()`], with a say in how scripts are run.
pub fn run_on(cases: &[Case], target: &dyn Target, host: &Host) -> Report {
    judge::run_with(cases, target, &Products(host))
}

pub fn run_case(case: &Case, target: &dyn Target) -> CaseReport {
    judge::run_case(case, target, &Products(&Host::default()))
}

struct Products<'a>(&'a Host);

impl Sources for Products<'_> {
    fn checkpoint(&self, file: &Path) -> Result<Answer, Gap> {
        size::answer(file)
    }

    fn replay(&self, file: &Path, device: &Device) -> Result<Answer, Gap> {
        replay::answer(file, device)
    }

    fn script(&self, script: &Script, file: &Path, device: &Device) -> Result<Answer, Gap> {
        run::answer(script, file, device, self.0)
    }
}
