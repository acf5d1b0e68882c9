//! Live bytes over time by kind, for a picture.

use memspec_core::report::ByKind;
use memspec_formats::snapshot::Snapshot;

use super::{
    player::{Plan, Player},
    recording::{Recording, Step},
    request::Slot,
};

const MAX_SAMPLES: usize = 1000;

/// Time is counted in the allocator's events, from the start of the trace to its end or to the failure.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// Each stands for an equal stretch of time, and is the moment in it at which the most is allocated.
    pub samples: Vec<Sample>,
    /// The samples in which an optimizer's step ended. A long run has several steps in one.
    pub steps: Vec<usize>,
    /// The sample that has the peak of allocated memory.
    pub peak: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Sample {
    pub live: ByKind,
    /// The live bytes with their rounding.
    pub allocated: u64,
    /// The most in the whole stretch.
    pub reserved: u64,
}

impl History {
    /// `played` has followed the plan to its end.
    pub(crate) fn of(snapshot: &Snapshot, recording: &Recording, plan: &Plan, played: &Player) -> Self {
        let stretch = (played.position + 1).div_ceil(MAX_SAMPLES);
        let mut history = Self { peak: played.allocated_peak.position / stretch, ..Self::default() };
        let mut ends = snapshot.optimizer_steps.get(recording.device as usize).into_iter().flatten().peekable();
        let (mut sizes, mut live) = (vec![0; recording.requests.len()], ByKind::default());
        let mut note = |player: &Player| {
            let (step, place) = (player.last_step(), player.position / stretch);
            for slot in touched(recording, step) {
                let (kind, size) = (recording.request(slot).kind(snapshot), player.live_size(slot));
                live[kind] = live[kind] + size - std::mem::replace(&mut sizes[slot as usize], size);
            }
            let event = step.and_then(Step::request).and_then(|slot| recording.request(slot).event);
            while ends.next_if(|&&end| event.is_some_and(|event| end <= event.into())).is_some() {
                history.steps.push(place);
            }
            let (allocated, reserved) = (player.stats().allocated, player.stats().reserved);
            match history.samples.get_mut(place) {
                Some(sample) if allocated <= sample.allocated => sample.reserved = sample.reserved.max(reserved),
                Some(sample) => *sample = Sample { live, allocated, reserved: sample.reserved.max(reserved) },
                None => history.samples.push(Sample { live, allocated, reserved }),
            }
            false
        };
        let end = Player::new(recording, plan).play_until(&mut note);
        note(&end);
        if end.failure.is_none() {
            history.steps.extend(ends.map(|_| end.position / stretch));
        }
        history
    }
}

/// The requests whose blocks a step may have made or freed. Before the first, that is all.
fn touched(recording: &Recording, step: Option<Step>) -> Vec<Slot> {
    match step {
        None => (0..recording.requests.len() as Slot).collect(),
        Some(Step::Allocate(slot) | Step::Attempt(slot) | Step::Free(slot)) => vec![slot],
        Some(Step::BeginFree(slot) | Step::CompleteFree(slot)) => vec![slot],
        Some(Step::Restore(index)) => {
            recording.pools.restorations[index as usize].blocks.values().map(|block| block.slot).collect()
        }
        Some(_) => Vec::new(),
    }
}
