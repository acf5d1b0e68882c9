//! Where captures of CUDA graphs begin and end.
//!
//! PyTorch 2.16 marks both. `capture_begin` takes a row of 8-byte blocks for the states of random generators, and
//! `capture_end` frees those that went unused. In older traces, all that shows is a request in a private pool.

use std::ops::Range;

use memspec_formats::snapshot::{Event, Frame, Snapshot, StackId};

use super::Edits;
use crate::{
    recording::{Guess, Recording, Step},
    releases::{Cause, markers},
    request::Slot,
};

fn is_in_graphs(frame: &Frame) -> bool {
    frame.file.ends_with("cuda/graphs.py") || frame.file.ends_with(r"cuda\graphs.py")
}

/// Returns the position at which each marked capture ends, and its pool.
pub(super) fn mark(
    recording: &mut Recording,
    snapshot: &Snapshot,
    events: &[Event],
    edits: &mut Edits,
) -> Vec<(usize, u16)> {
    struct Capture {
        markers: Range<Slot>,
        pool: Option<u16>,
    }
    let (mut open, mut ends, mut any) = (None::<Capture>, Vec::new(), false);
    for (position, &step) in recording.steps.iter().enumerate() {
        match (step, &mut open) {
            (Step::Allocate(slot), Some(capture)) if capture.markers.contains(&slot) => {
                let is_last = slot + 1 == capture.markers.end;
                edits.added_before.extend(is_last.then_some((position + 1, Step::Capture(true, None))));
            }
            (Step::Free(slot) | Step::BeginFree(slot), Some(capture)) if capture.markers.contains(&slot) => {
                edits.added_before.push((position, Step::Capture(false, None)));
                ends.extend(open.take().and_then(|capture| Some((position, capture.pool?))));
            }
            (Step::Allocate(slot) | Step::Attempt(slot), capture) => {
                let request = recording.request(slot);
                let event = request.event.filter(|_| request.size == 8);
                if let Some(count) = event.and_then(|event| markers(snapshot, &events[event as usize..])) {
                    // `torch.cuda.graph` empties the cache first, which leaves no event if there was nothing in it.
                    let mut frames = snapshot.frames(request.stack);
                    let empties = frames.any(|frame| &*frame.function == "__enter__" && is_in_graphs(frame));
                    let guess = (request.stack == StackId::default()).then_some(Guess::Captures);
                    edits.added_before.push((position, Step::Capture(false, None)));
                    edits
                        .added_before
                        .extend((empties || guess.is_some()).then_some((position, Step::EmptyCache(guess))));
                    (open, any) = (Some(Capture { markers: slot..slot + count as Slot, pool: None }), true);
                } else if let Some(capture) = capture.as_mut().filter(|_| request.cache.pool != 0) {
                    let pool = request.cache.pool;
                    capture.pool = Some(pool);
                    recording.pools.by_number.entry(pool).or_default().has_graphs = true;
                }
            }
            _ => {}
        }
    }
    if !any && !recording.pools.by_number.is_empty() {
        guess(recording, snapshot, edits);
    }
    ends
}

/// A capture never runs on the default stream, and never retries. Otherwise a request in a private pool is taken to be
/// part of one, unless the stacks show that the script has no graphs.
fn guess(recording: &Recording, snapshot: &Snapshot, edits: &mut Edits) {
    let may_have_graphs = snapshot.every_frame().is_empty() || snapshot.every_frame().iter().any(is_in_graphs);
    let mut retried = false;
    for (position, &step) in recording.steps.iter().enumerate() {
        match step {
            Step::Release(index) => retried = recording.releases[index as usize].cause == Cause::Allocator,
            Step::Allocate(slot) | Step::Attempt(slot) => {
                let cache = recording.request(slot).cache;
                let is_sure = snapshot.is_pool_of_a_graph(cache.pool);
                if !std::mem::take(&mut retried) && cache.pool != 0 && cache.stream != 0 && (is_sure || may_have_graphs)
                {
                    let guess = (!is_sure).then_some(Guess::Captures);
                    let around = [(position, Step::Capture(true, guess)), (position + 1, Step::Capture(false, None))];
                    edits.added_before.extend(around);
                }
            }
            _ => {}
        }
    }
}
