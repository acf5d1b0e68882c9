//! Private pools in a trace. Each event names its pool, but none says that a capture began, that a pool lost its owner or
//! that a checkpoint was restored. This module finds those moments, and adds them to a recording as steps.

mod captures;
mod checkpoints;
pub mod owners;
mod splitting;

use memspec_formats::snapshot::{Action, BlockState, Event, Segment};
pub use splitting::Splitting;

use super::{
    recording::{Recording, Step},
    source::Source,
};

/// Changes to a recording's steps, by their positions.
#[derive(Default)]
struct Edits {
    added_before: Vec<(usize, Step)>,
    dropped: Vec<usize>,
}

impl Recording {
    pub fn find_pools(&mut self, source: &Source, segments: &[&Segment], events: &[Event]) {
        let named = self.requests.iter().map(|request| request.cache.pool);
        let named = named.chain(self.start.segments.iter().flat_map(|segment| Some(segment.map.pool?.0)));
        for number in named.filter(|&number| number != 0) {
            self.pools.by_number.entry(number).or_default().has_graphs = source.snapshot.is_pool_of_a_graph(number);
        }
        let fixed = segments.iter().filter(|segment| !segment.expandable).map(|segment| segment.cache);
        let made = events.iter().filter(|event| matches!(event.action, Action::SegmentAlloc | Action::SegmentFree));
        if source.conf.settings.expandable_segments() {
            for cache in fixed.chain(made.map(|event| event.cache)) {
                self.pools.by_number.entry(cache.pool).and_modify(|pool| pool.own_allocator = true);
            }
        }
        let private = segments.iter().filter(|segment| segment.cache.pool != 0).flat_map(|segment| &segment.blocks);
        let in_use = private.filter(|block| block.state == BlockState::Allocated);
        self.pools.final_sizes = in_use.map(|block| (block.address, block.size)).collect();

        let mut edits = Edits::default();
        let ends = captures::mark(self, &source.snapshot, events, &mut edits);
        if !self.pools.by_number.is_empty() {
            checkpoints::mark(self, source, &ends, &mut edits);
            owners::spare_pools_in_use(self);
        }
        edits.apply(&mut self.steps);
    }
}

impl Edits {
    fn apply(mut self, steps: &mut Vec<Step>) {
        if self.added_before.is_empty() {
            return;
        }
        self.added_before.sort_by_key(|&(position, _)| position);
        self.dropped.sort_unstable();
        let (mut added, mut dropped) = (self.added_before.into_iter().peekable(), self.dropped.into_iter().peekable());
        for (position, step) in std::mem::take(steps).into_iter().enumerate() {
            steps.extend(std::iter::from_fn(|| Some(added.next_if(|&(before, _)| before == position)?.1)));
            steps.extend(dropped.next_if_eq(&position).is_none().then_some(step));
        }
        steps.extend(added.map(|(_, step)| step));
    }
}
