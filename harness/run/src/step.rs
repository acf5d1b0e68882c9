//! The `script` step.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use memspec_core::{
    case::{Device, Script},
    fact::Gap,
    gpu::Gpu,
    target::Answer,
};
use memspec_replay::{self as replay};

use super::{DEFAULT_TIMEOUT, Job, Measurement, Permits, Verdict};
use crate::{activation, process};

/// What the one who runs the cases decides about their scripts, and a case cannot.
#[derive(Debug, Clone, Default)]
pub struct Host {
    /// A Python or its environment. By default, the active one.
    pub python: Option<PathBuf>,
    pub permits: Permits,
}

/// `file` is where the script's `path` leads.
pub fn answer(script: &Script, file: &Path, device: &Device, host: &Host) -> Result<Answer, Gap> {
    fs::metadata(file).map_err(|error| Gap::Fault(format!("cannot read {}: {error}", file.display())))?;
    if device.ties.is_some() {
        return Err(Gap::Unsupported("a script runs on PyTorch's own allocator, whose `ties` cannot be set".into()));
    }
    let mut env = script.env.iter().flatten().map(|(name, value)| (name.into(), value.into())).collect();
    let python = process::python(host.python.as_deref());
    let program = match &script.command {
        Some(words) => activation::activate(python, words, &mut env),
        None => vec![python, Path::new(".").join(file).into()],
    };
    let job = Job {
        command: program.into_iter().chain(script.args.iter().flatten().map(OsString::from)).collect(),
        env,
        gpu: script.gpu.unwrap_or(Gpu::DEFAULT),
        capacity: device.capacity,
        alloc_conf: Some(device.alloc_conf.as_ref().map(|conf| conf.text.clone()).unwrap_or_default()),
        steps: script.steps,
        whole: script.whole.unwrap_or(false),
        declarations: script.assume.clone().unwrap_or_default(),
        timeout: script.timeout.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.get())),
        permits: host.permits.clone(),
        snapshot: None,
        keep_scratch: false,
        progress: false,
    };
    let measurement = job.run().map_err(|error| Gap::Unsupported(format!("{error:#}")))?;
    let Measurement { verdict, assumptions, conditions, devices, unused_declarations, .. } = measurement;
    match (verdict, &devices[..], unused_declarations.first()) {
        (Verdict::Unknown { reason, crashed: true }, ..) => Err(Gap::Fault(reason)),
        (Verdict::Unknown { reason, .. }, ..) => Err(Gap::Unsupported(reason)),
        (Verdict::Fits, _, Some(unused)) => Err(Gap::Fault(format!("no made-up value is read for `{unused}`"))),
        (_, [device, ..], _) => {
            let assumed = assumptions.iter().map(|assumption| format!("it is assumed that {assumption}"));
            let doubts: Vec<_> = device.approximate.iter().cloned().chain(assumed).collect();
            let trains = device.steps.is_some_and(|steps| steps > 0);
            Ok(Answer { conditions, trains, ..replay::workload_answer(device.fits, &device.stats, &doubts) })
        }
        (_, [], _) => Err(Gap::Unsupported("the script never started CUDA".into())),
    }
}
