//! Blocks that other streams use. A freed one is not reused until each of those streams has passed the point of freeing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Allocation, Allocator, Device, Stream, arena::Id, block::State, pool};

pub(super) struct StreamUses<Event> {
    /// For allocated blocks, the streams other than their own that were recorded.
    recorded: BTreeMap<Id, BTreeSet<Stream>>,
    /// For each stream that freed blocks wait on, its events from first to last.
    events: BTreeMap<Stream, VecDeque<(Event, Id)>>,
    /// Freed blocks that wait for the caller's word, by ticket.
    ticketed: BTreeMap<u64, Id>,
}

impl<Event> Default for StreamUses<Event> {
    fn default() -> Self {
        Self { recorded: BTreeMap::new(), events: BTreeMap::new(), ticketed: BTreeMap::new() }
    }
}

impl<D: Device> Allocator<D> {
    /// Notes that a stream uses the block. Its own stream needs no note, since that stream's work runs in order.
    pub fn record_stream(&mut self, allocation: &Allocation, stream: Stream) {
        if let Some(id) = allocation.0.filter(|&id| pool::stream(self.blocks[id].pool as usize) != stream) {
            self.uses.recorded.entry(id).or_default().insert(stream);
        }
    }

    /// Frees a block that other streams use until [`Self::complete_free`] is called with the same ticket, or until the
    /// allocator waits for them. This is for a trace, which tells when the wait ended but not what it was for.
    pub fn begin_free(&mut self, allocation: Allocation, ticket: u64) {
        let Allocation(Some(id)) = allocation else { return };
        self.complete_free(ticket);
        self.uses.recorded.remove(&id);
        self.uses.ticketed.insert(ticket, id);
        let block = &mut self.blocks[id];
        self.stats.allocated -= block.size;
        block.state = State::Awaiting { requested: block.state.requested(), events: 1 };
    }

    pub fn complete_free(&mut self, ticket: u64) {
        if let Some(id) = self.uses.ticketed.remove(&ticket) {
            self.retire(id);
        }
    }

    /// Makes a freed block wait for the streams recorded on it. Returns whether there are any.
    pub(super) fn await_streams(&mut self, id: Id) -> bool {
        if self.uses.recorded.is_empty() {
            return false;
        }
        let Some(streams) = self.uses.recorded.remove(&id) else { return false };
        let state = &mut self.blocks[id].state;
        *state = State::Awaiting { requested: state.requested(), events: streams.len() as u32 };
        for stream in streams {
            self.uses.events.entry(stream).or_default().push_back((self.device.record(stream), id));
        }
        true
    }

    /// Retires the blocks whose events have passed. PyTorch looks only when it is about to allocate.
    pub(super) fn collect_finished(&mut self) {
        if self.uses.events.is_empty() {
            return;
        }
        let mut events = std::mem::take(&mut self.uses.events);
        events.retain(|_, queue| {
            while let Some((_, id)) = queue.pop_front_if(|(event, _)| self.device.has_passed(event)) {
                self.count_event(id);
            }
            !queue.is_empty()
        });
        self.uses.events = events;
    }

    pub(super) fn wait_for_streams(&mut self) {
        for (event, id) in std::mem::take(&mut self.uses.events).into_values().flatten() {
            self.device.wait_for(&event);
            self.count_event(id);
        }
        std::mem::take(&mut self.uses.ticketed).into_values().for_each(|id| self.retire(id));
    }

    fn count_event(&mut self, id: Id) {
        match &mut self.blocks[id].state {
            State::Awaiting { events: events @ 2.., .. } => *events -= 1,
            _ => self.retire(id),
        }
    }
}
