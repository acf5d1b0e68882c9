//! Where `torch.compile` puts a pool back as it was at the end of an earlier capture.
//!
//! The trace shows that as requests for every block of each segment, and frees of those that were not in use. Under other
//! settings the pool would have been cut otherwise, so a prediction has to find the capture, and save its own pool there.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use memspec_formats::snapshot::Frame;
use memspec_reference::allocator::{Checkpoint, PrivatePool, SMALL_LIMIT, SavedBlock, Settings};

use super::Edits;
use crate::{
    recording::{Moment, Recording, Restoration, Restored, Step},
    request::{Request, Slot},
    source::Source,
};

/// A pool at the end of a capture.
struct End {
    position: usize,
    holders: Vec<Slot>,
}

pub(super) fn mark(recording: &mut Recording, source: &Source, ends: &[(usize, u16)], edits: &mut Edits) {
    let restores = |frame: &Frame| {
        ["setCheckpointPoolState", "apply_checkpoint_execution_state"].iter().any(|name| frame.function.contains(name))
    };
    if !source.snapshot.every_frame().iter().any(restores) {
        return;
    }
    let mut stacks = HashMap::default();
    let is_restored = recording.requests.iter().map(|request| {
        let restores = || source.snapshot.frames(request.stack).any(restores);
        request.cache.pool != 0 && *stacks.entry(request.stack).or_insert_with(restores)
    });
    let is_restored: Vec<_> = is_restored.collect();

    let (mut live, mut freed_at) = (BTreeMap::<_, BTreeSet<_>>::new(), HashMap::default());
    recording
        .start
        .holders()
        .for_each(|(slot, _)| _ = live.entry(recording.request(slot).cache.pool).or_default().insert(slot));
    let (mut ends, mut saved, mut restored_to) = (ends.iter().peekable(), BTreeMap::<_, Vec<_>>::new(), 0);
    let (mut moments, mut restorations) = (BTreeMap::new(), Vec::new());
    for (position, &step) in recording.steps.iter().enumerate() {
        if let Some(&(_, pool)) = ends.next_if(|&&(end, _)| end == position) {
            let holders = live.get(&pool).into_iter().flatten().copied().collect();
            saved.entry(pool).or_default().push(End { position, holders });
        }
        match step {
            Step::Allocate(slot) => {
                let pool = recording.request(slot).cache.pool;
                live.entry(pool).or_default().insert(slot);
                if !is_restored[slot as usize] || position < restored_to {
                    continue;
                }
                let (mut restoration, length) = read(recording, position, &is_restored);
                restored_to = position + length;
                let mut candidates = saved.get(&pool).into_iter().flatten().rev();
                if let Some((at, holders)) =
                    candidates.find_map(|end| restoration.matches(end, recording, &freed_at, &source.conf.settings))
                {
                    for &original in &holders {
                        let address = recording.request(original).address;
                        restoration.blocks.entry(address).and_modify(|block| block.original = Some(original));
                    }
                    let next = moments.len() as u32;
                    restoration.moment = Some(moments.entry((at, pool)).or_insert((next, Moment { pool, holders })).0);
                }
                edits.added_before.push((position, Step::Restore(restorations.len() as u32)));
                edits.dropped.extend(position..restored_to);
                restorations.push(restoration);
            }
            Step::Free(slot) | Step::BeginFree(slot) => {
                live.entry(recording.request(slot).cache.pool).or_default().remove(&slot);
                freed_at.insert(slot, position);
            }
            _ => {}
        }
    }
    edits.added_before.extend(moments.iter().map(|(&(at, _), &(index, _))| (at, Step::Checkpoint(index))));
    let mut moments: Vec<_> = moments.into_values().collect();
    moments.sort_by_key(|&(index, _)| index);
    recording.pools.checkpoints = moments.into_iter().map(|(_, moment)| moment).collect();
    recording.pools.restorations = restorations;
}

/// The restoration that starts at a position, and the number of its steps up to its last request.
fn read(recording: &Recording, position: usize, is_restored: &[bool]) -> (Restoration, usize) {
    let first = recording.steps[position].request().expect("it starts with a request");
    let (mut segments, mut blocks) = (Vec::<Vec<Slot>>::new(), BTreeMap::new());
    let (mut freed, mut length) = (Vec::new(), 0);
    for (index, &step) in recording.steps[position..].iter().enumerate() {
        match step {
            Step::Allocate(slot) if is_restored[slot as usize] => {
                let Request { address, .. } = *recording.request(slot);
                let last = segments.last().and_then(|segment| segment.last()).map(|&last| recording.request(last));
                if !freed.is_empty() || last.is_none_or(|last| last.address + last.size != address) {
                    segments.push(Vec::new());
                }
                freed.drain(..).for_each(|address| _ = blocks.remove(&address));
                if blocks.insert(address, Restored { slot, outlasts: true, original: None }).is_none() {
                    segments.last_mut().expect("one was added").push(slot);
                }
                length = index + 1;
            }
            Step::Free(slot) if slot >= first => freed.push(recording.request(slot).address),
            _ => break,
        }
    }
    freed.into_iter().for_each(|address| _ = blocks.entry(address).and_modify(|block| block.outlasts = false));
    let saved = |slot| {
        let Request { address, size, .. } = *recording.request(slot);
        SavedBlock { address, size, in_use: blocks.get(&address).is_some_and(|block| block.slot == slot) }
    };
    let segments = segments.into_iter().map(|segment| segment.into_iter().map(saved).collect()).collect();
    let recorded = Checkpoint { pool: PrivatePool(recording.request(first).cache.pool), segments };
    (Restoration { recorded, blocks, first, moment: None }, length)
}

impl Restoration {
    /// Where the pool was saved, and what was in use then, if that was after this capture. Some blocks, such as the
    /// workspace of cuBLAS, are freed between the two.
    fn matches(
        &self,
        end: &End,
        recording: &Recording,
        freed_at: &HashMap<Slot, usize>,
        settings: &Settings,
    ) -> Option<(usize, Vec<Slot>)> {
        let restored = |slot: &Slot| {
            let original = recording.request(*slot);
            let sizes = original.size..=settings.round(original.size) + SMALL_LIMIT;
            self.blocks.get(&original.address).filter(|block| sizes.contains(&recording.request(block.slot).size))
        };
        let (holders, others): (Vec<_>, Vec<_>) = end.holders.iter().partition(|slot| restored(slot).is_some());
        let outlasting = holders.iter().filter_map(restored).filter(|block| block.outlasts).count();
        let at = others.iter().try_fold(end.position, |at, slot| Some(at.max(freed_at.get(slot)? + 1)))?;
        let is_quiet = || recording.steps[end.position..at].iter().all(|step| step.request().is_none());
        let is_held = |slot| freed_at.get(slot).is_none_or(|&freed| freed >= at);
        let agrees = outlasting == self.blocks.values().filter(|block| block.outlasts).count() && is_quiet();
        (agrees && holders.iter().all(is_held)).then_some((at, holders))
    }
}
