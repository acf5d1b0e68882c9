//! Runs an unmodified PyTorch script on the simulated GPU, and says whether it fits.
//!
//! `launch` starts the command with the probe (`harness/probe`) on Python's path, under `confine`. Each of its processes
//! leaves an entry in the `journal`, from which the `verdict` follows. A script that reads made-up values is launched
//! several times, as `trials`. `needs` finds the least capacity for a run, and `fit` the largest run for a capacity.

#![cfg_attr(not(simgpu), allow(dead_code, reason = "only Linux can launch a script"))]

mod activation;
mod blame;
#[cfg(simgpu)]
mod cache;
#[cfg(simgpu)]
#[allow(unsafe_code, reason = "it calls the kernel")]
mod confine;
pub mod fit;
pub mod folders;
mod holders;
mod journal;
#[cfg(simgpu)]
mod launch;
mod leak;
mod needs;
pub mod portrait;
pub mod process;
#[cfg(simgpu)]
mod progress;
mod ranks;
#[cfg(simgpu)]
mod relay;
mod result;
mod rows;
pub mod simgpu;
mod skipping;
pub mod snapshots;
pub mod step;
mod trials;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    num::NonZeroU64,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use journal::Figures;
pub use leak::Leak;
use memspec_core::{
    case::{Declaration, Ranks},
    gpu::{Gpu, Profile},
    inputs,
};
pub use needs::{Advice, Suitable};
pub use ranks::Layout;
pub use result::{DeviceRun, HostMemory, Measurement, Scratch};
pub use step::Host;
pub use step::answer;
pub use trials::Trials;
use trials::{Conclusion, Input, Trial};
use verdict::Ending;
pub use verdict::Verdict;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Job {
    pub command: Vec<OsString>,
    /// Variables to add to its environment.
    pub env: BTreeMap<OsString, OsString>,
    pub gpu: Gpu,
    /// The number of cards in the whole job; by default, what its launcher says, or one.
    pub gpus: Option<NonZeroU64>,
    /// The ranks to run besides those that memspec chooses.
    pub ranks: Option<Ranks>,
    /// By default, the card's memory less the context's and NCCL's.
    pub capacity: Option<u64>,
    /// By default, whatever the environment says.
    pub alloc_conf: Option<String>,
    /// Ends the run after this many optimizer steps.
    pub steps: Option<NonZeroU64>,
    /// Whether to run every step and batch, and skip none.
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
    /// Whether the script's own output is hidden.
    pub quiet: bool,
    /// Whether a run that does not fit is left without `needs`, which would take a further run.
    pub verdict_only: bool,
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
    gathering: ranks::Gathering,
}

#[cfg(not(simgpu))]
mod launch {
    pub fn launch(_: &super::Job, _: super::trials::Stage, _: &std::path::Path) -> anyhow::Result<super::Launched> {
        anyhow::bail!("running a script on the simulated GPU needs Linux, with glibc")
    }
}

impl Job {
    pub fn run(&self) -> Result<Measurement> {
        let input = Self::input()?;
        let (mut measurement, _trials) = self.measure(&input)?;
        needs::complete(&mut measurement, self, &input);
        Ok(measurement)
    }

    fn input() -> Result<Input> {
        Input::keep().context("cannot read standard input")
    }

    /// All but what the run needs. The trials hold the snapshots.
    fn measure(&self, input: &Input) -> Result<(Measurement, Vec<Trial>)> {
        self.snapshot.as_deref().map(snapshots::check).transpose()?;
        inputs::claim_words(&self.command).and_then(|()| inputs::claim("/dev/stdin".as_ref()))?;
        let Conclusion { verdict, trials, reported, assumptions, summary, .. } = trials::run(self, input)?;
        let (shown, reported) = (&trials[0], &trials[reported]);
        let entries = || trials.iter().flat_map(|trial| trial.journal.entries.values());
        let is_met = |site: String| entries().any(|entry| entry.declarations_used.contains(&site));
        let unused = self.declarations.iter().filter(|declaration| !is_met(declaration.site()));
        let mut devices = ranks::rows::of(reported, &trials, &verdict);
        if verdict == Verdict::Fits {
            let spread = reported.layout().and_then(|layout| ranks::spread::of(&reported.journal, layout));
            let doubts = || summary.doubt().into_iter().chain(spread.map(ranks::spread::describe));
            devices.iter_mut().for_each(|row| row.approximate.extend(doubts()));
        }
        if let Some(file) = &self.snapshot {
            snapshots::keep(&mut devices, file)?;
        }
        let measurement = Measurement {
            assumptions: distinct(reported.assumptions().iter().chain(&assumptions)),
            skipped: reported.entry().skipped.clone(),
            first_steps: reported.entry().figures().first_steps,
            lacks_room_for_gaps: matches!(&verdict, Verdict::Unknown { reason, .. } if entries().any(|entry| entry.figures().lacks_room_for_gaps().as_ref() == Some(reason))),
            job: reported.layout().cloned(),
            trials: summary,
            hollow: shown.journal.hollow.iter().cloned().collect(),
            simulated_gpu: self.gpu.profile().clone(),
            conditions: self.conditions(reported),
            devices,
            advice: Advice::default(),
            imports: reported.entry().figures().imports.clone(),
            unused_declarations: unused.map(ToString::to_string).collect(),
            verdict,
            blocked: shown.blocked.clone(),
            scratch: shown.scratch.clone(),
        };
        Ok((measurement, trials))
    }

    fn capacity(&self) -> u64 {
        let Profile { memory, context, .. } = self.gpu.profile();
        self.capacity.unwrap_or(memory - context)
    }

    fn conditions(&self, trial: &Trial) -> BTreeMap<String, String> {
        let mut conditions = BTreeMap::from([
            ("card".into(), self.gpu.profile().name.to_string()),
            ("capacity".into(), self.capacity().to_string()),
        ]);
        let launched = trial.layout().map(|layout| layout.machines * layout.cards);
        let gpus = self.gpus.map(u64::from).or(launched).filter(|&gpus| gpus > 1);
        conditions.extend(gpus.map(|gpus| ("gpus".into(), gpus.to_string())));
        if let Some(Figures { torch, alloc_conf, variables, .. }) = &trial.entry().device {
            conditions.insert("PyTorch".into(), torch.clone());
            conditions.extend((!alloc_conf.is_empty()).then(|| ("alloc_conf".into(), alloc_conf.clone())));
            conditions.extend(variables.clone());
        }
        conditions
    }
}

fn distinct<'a>(lines: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    lines.filter(|line| seen.insert(*line)).cloned().collect()
}
