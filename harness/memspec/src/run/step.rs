//! The `script` step.

use std::{
    ffi::OsString,
    fs,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEFAULT_TIMEOUT, Declaration, Gpu, Job, Measurement, Permits, Verdict};
use crate::{case::Device, fact::Gap, process, replay, target::Answer};

/// Runs a Python script on a simulated GPU.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub path: PathBuf,
    pub args: Option<Vec<String>>,
    #[schemars(with = "Option<String>", extend("examples" = Gpu::names().collect::<Vec<_>>()))]
    pub gpu: Option<Gpu>,
    pub steps: Option<NonZeroU64>,
    #[schemars(with = "Option<Vec<String>>")]
    pub assume: Option<Vec<Declaration>>,
    /// In seconds.
    pub timeout: Option<NonZeroU64>,
}

/// What the one who runs the cases decides about their scripts, and a case cannot.
#[derive(Debug, Clone, Default)]
pub struct Host {
    /// A Python or its environment. By default, the active one.
    pub python: Option<PathBuf>,
    pub permits: Permits,
}

impl Script {
    /// `file` is where `path` leads.
    pub(crate) fn answer(&self, file: &Path, device: &Device, host: &Host) -> Result<Answer, Gap> {
        fs::metadata(file).map_err(|error| Gap::Fault(format!("cannot read {}: {error}", file.display())))?;
        if device.ties.is_some() {
            return Err(Gap::Unsupported(
                "a script runs on PyTorch's own allocator, whose `ties` cannot be set".into(),
            ));
        }
        let program = [process::python(host.python.as_deref()), Path::new(".").join(file).into()];
        let job = Job {
            command: program.into_iter().chain(self.args.iter().flatten().map(OsString::from)).collect(),
            gpu: self.gpu.unwrap_or(Gpu::DEFAULT),
            capacity: device.capacity,
            alloc_conf: Some(device.alloc_conf.as_ref().map(|conf| conf.text.clone()).unwrap_or_default()),
            steps: self.steps,
            declarations: self.assume.clone().unwrap_or_default(),
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.get())),
            permits: host.permits.clone(),
            snapshot: None,
        };
        let measurement = job.run().map_err(|error| Gap::Unsupported(format!("{error:#}")))?;
        let Measurement { verdict, assumptions, devices, scratch, unused_declarations, .. } = measurement;
        // No report of cases names the folder, and a gate runs too often to leave one each time.
        scratch.iter().for_each(|scratch| _ = fs::remove_dir_all(&scratch.folder));
        match (verdict, &devices[..], unused_declarations.first()) {
            (Verdict::Unknown { reason, crashed: true }, ..) => Err(Gap::Fault(reason)),
            (Verdict::Unknown { reason, .. }, ..) => Err(Gap::Unsupported(reason)),
            (Verdict::Fits, _, Some(unused)) => Err(Gap::Fault(format!("no made-up value is read for `{unused}`"))),
            (_, [device, ..], _) => {
                let assumed = assumptions.iter().map(|assumption| format!("it is assumed that {assumption}"));
                let doubts: Vec<_> = device.lower_bound.iter().cloned().chain(assumed).collect();
                Ok(replay::workload_answer(device.fits, &device.stats, &doubts))
            }
            (_, [], _) => Err(Gap::Unsupported("the script never started CUDA".into())),
        }
    }
}
