//! Runs an unmodified PyTorch script on the simulated GPU, and says whether it fits.
//!
//! `launch` starts the command with the probe (`harness/probe`) on Python's path, under `confine`. Each of its processes
//! leaves an entry in the `journal`, from which the `verdict` follows. A script that reads made-up values is launched
//! several times, as `trials`.

#![cfg_attr(not(simgpu), allow(dead_code, reason = "only Linux can launch a script"))]

mod activation;
mod blame;
#[cfg(simgpu)]
mod cache;
#[cfg(simgpu)]
#[allow(unsafe_code, reason = "it calls the kernel")]
mod confine;
pub mod folders;
mod journal;
#[cfg(simgpu)]
mod launch;
mod leak;
pub mod process;
#[cfg(simgpu)]
mod progress;
#[cfg(simgpu)]
mod relay;
mod result;
pub mod simgpu;
mod step;
pub mod text;
mod trials;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use journal::{Entry, Figures};
pub use leak::Leak;
use memspec_core::{
    case::{Declaration, Device},
    gpu::{Gpu, Profile},
    inputs, note,
};
use memspec_reference::allocator::Stats;
use memspec_replay::{self as replay, Explanation, Source};
pub use result::{DeviceRun, HostMemory, Measurement, Scratch};
pub use step::Host;
pub use step::answer;
pub use trials::Trials;
use trials::{Conclusion, Trial};
use verdict::Ending;
pub use verdict::Verdict;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Job {
    pub command: Vec<OsString>,
    /// Variables to add to its environment.
    pub env: BTreeMap<OsString, OsString>,
    pub gpu: Gpu,
    /// By default, the card's memory less the context's.
    pub capacity: Option<u64>,
    /// By default, whatever the environment says.
    pub alloc_conf: Option<String>,
    /// Ends the run after this many optimizer steps.
    pub steps: Option<NonZeroU64>,
    /// Whether to run every step and batch, even after memory has settled.
    pub whole: bool,
    pub declarations: Vec<Declaration>,
    pub timeout: Duration,
    pub permits: Permits,
    /// Where to keep PyTorch's snapshot.
    pub snapshot: Option<PathBuf>,
    /// Whether the files that the script wrote outlast the run.
    pub keep_scratch: bool,
    /// Whether to say on standard error how far the script has come.
    pub progress: bool,
}

/// What a script may do for real.
#[derive(Debug, Clone, Default)]
pub struct Permits {
    pub writes: Vec<PathBuf>,
    pub network: bool,
}

/// What is seen of a run from outside.
struct Launched {
    ending: Ending,
    blocked: Vec<String>,
    scratch: Option<Scratch>,
}

#[cfg(not(simgpu))]
mod launch {
    pub fn launch(_: &super::Job, _: super::trials::Stage, _: &std::path::Path) -> anyhow::Result<super::Launched> {
        anyhow::bail!("running a script on the simulated GPU needs Linux, with glibc")
    }
}

impl Job {
    pub fn run(&self) -> Result<Measurement> {
        // A mistyped path should not cost a whole run.
        if let Some(file) = &self.snapshot {
            let has_folder = std::path::absolute(file)?.parent().is_some_and(Path::is_dir);
            ensure!(
                has_folder && !file.is_dir(),
                "cannot write {}: it is no file in an existing folder",
                file.display()
            );
        }
        inputs::claim_words(&self.command).and_then(|()| inputs::claim("/dev/stdin".as_ref()))?;
        let Conclusion { verdict, trials, reported, assumptions, summary } = trials::run(self)?;
        let (shown, entry) = (&trials[0], trials[reported].entry());
        if let Some(file) = &self.snapshot {
            keep_snapshot(entry, file)?;
        }
        let is_met = |site: String| trials.iter().any(|trial| trial.entry().declarations_used.contains(&site));
        let unused = self.declarations.iter().filter(|declaration| !is_met(declaration.site()));
        let mut device = self.device(entry, &verdict);
        if let (Some(device), Verdict::Fits) = (&mut device, &verdict) {
            self.widen(device, &trials);
            device.approximate.extend(summary.doubt());
        }
        Ok(Measurement {
            assumptions: distinct(entry.assumptions.iter().chain(&assumptions)),
            skipped: entry.skipped.clone(),
            trials: summary,
            hollow: shown.journal.hollow.iter().cloned().collect(),
            simulated_gpu: self.gpu.profile().clone(),
            conditions: self.conditions(entry),
            devices: device.into_iter().collect(),
            unused_declarations: unused.map(ToString::to_string).collect(),
            verdict,
            blocked: shown.blocked.clone(),
            scratch: shown.scratch.clone(),
        })
    }

    /// The trial that allocated the most need not be the worst in every other way.
    fn widen(&self, device: &mut DeviceRun, trials: &[Trial]) {
        for trial in trials.iter().filter(|trial| trial.is_judged()) {
            let figures = trial.figures();
            device.stats.peak_reserved = device.stats.peak_reserved.max(figures.stats.peak_reserved);
            device.stats.ooms = device.stats.ooms.max(figures.stats.ooms);
            device.headroom = device.headroom.min(Some(figures.headroom(self.capacity())));
            device.approximate = distinct(device.approximate.iter().chain(&trial.entry().approximate));
        }
    }

    fn capacity(&self) -> u64 {
        let Profile { memory, context, .. } = self.gpu.profile();
        self.capacity.unwrap_or(memory - context)
    }

    fn conditions(&self, entry: &Entry) -> BTreeMap<String, String> {
        let mut conditions = BTreeMap::from([
            ("card".into(), self.gpu.profile().name.to_string()),
            ("capacity".into(), self.capacity().to_string()),
        ]);
        if let Some(Figures { torch, alloc_conf, variables, .. }) = &entry.device {
            conditions.insert("PyTorch".into(), torch.clone());
            conditions.extend((!alloc_conf.is_empty()).then(|| ("alloc_conf".into(), alloc_conf.clone())));
            conditions.extend(variables.clone());
        }
        conditions
    }

    fn device(&self, entry: &Entry, verdict: &Verdict) -> Option<DeviceRun> {
        let figures @ Figures { stats, managed, limit, steps, torch, alloc_conf, variables, .. } =
            entry.device.as_ref()?;
        let fits = (!matches!(verdict, Verdict::Unknown { .. })).then(|| *verdict == Verdict::Fits);
        let unmeasured = figures.growth.as_ref().filter(|_| fits == Some(true)).map_or(0, |growth| growth.unmeasured);
        let (peak_allocated, peak_reserved) = (stats.peak_allocated + unmeasured, stats.peak_reserved + unmeasured);
        let explanation = fits.and_then(|fits| explain(&entry.snapshot, fits.then_some(stats.peak_allocated)));
        Some(DeviceRun {
            device: 0,
            fits,
            stats: Stats { peak_allocated, peak_reserved, ..*stats },
            capacity: self.capacity(),
            limit: limit.map(|limit| limit.bytes),
            headroom: (fits == Some(true)).then(|| figures.headroom(self.capacity()) - unmeasured),
            managed: *managed,
            steps: *steps,
            leak: Leak::of(figures, self.capacity()),
            approximate: entry.approximate.clone(),
            variables: variables.clone(),
            torch: torch.clone(),
            alloc_conf: alloc_conf.clone(),
            host: figures.host,
            by_kind: explanation.as_ref().and_then(|explanation| Some(explanation.split.as_ref()?.by_kind)),
            phase: explanation.as_ref().and_then(Explanation::phase).map(String::from),
            explanation,
        })
    }
}

fn distinct<'a>(lines: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    lines.filter(|line| seen.insert(*line)).cloned().collect()
}

/// What holds the memory at the `peak`, or else at the failure.
fn explain(snapshot: &Path, peak: Option<u64>) -> Option<Explanation> {
    let replayed = replay::replay(&Source::open(snapshot).ok()?, &Device::default(), true).devices.pop()?;
    let is_whole = replayed.reserved_at_start == 0;
    (is_whole || peak.is_none_or(|peak| peak == replayed.stats.peak_allocated)).then_some(replayed.explanation)
}

fn keep_snapshot(entry: &Entry, file: &Path) -> Result<()> {
    if entry.device.is_none() {
        note!("{} was not written, because there is no snapshot", file.display());
        return Ok(());
    }
    let _whole = process::uninterrupted();
    fs::copy(&entry.snapshot, file).map(drop).with_context(|| format!("cannot write {}", file.display()))
}
