//! Blocks that other streams use. A freed one is not reused until each of those streams has passed the point of freeing.

use std::collections::{BTreeMap, VecDeque};

use super::{Allocation, Allocator, Device, Stream, arena::Id, block::State, pool::Pool};

pub(super) struct StreamUses<Event> {
    /// For allocated blocks, the streams other than their own that were recorded, and whether in a capture.
    recorded: BTreeMap<Id, BTreeMap<Stream, bool>>,
    /// Blocks that were freed in a capture, and the streams that they are to wait for after it.
    deferred: Vec<(Id, Vec<Stream>)>,
    /// For each stream that freed blocks wait on, its events from first to last.
    events: BTreeMap<Stream, VecDeque<(Event, Id)>>,
    /// Freed blocks that wait for the caller's word, by ticket.
    ticketed: BTreeMap<u64, Id>,
}

impl<Event> Default for StreamUses<Event> {
    fn default() -> Self {
        Self { recorded: BTreeMap::new(), deferred: Vec::new(), events: BTreeMap::new(), ticketed: BTreeMap::new() }
    }
}

impl<D: Device> Allocator<D> {
    /// Notes that a stream uses the block. Its own stream needs no note, since that stream's work runs in order.
    pub fn record_stream(&mut self, allocation: &Allocation, stream: Stream) {
        if let Some(id) = allocation.0.filter(|&id| self.pools[self.blocks[id].pool as usize].stream != stream) {
            *self.uses.recorded.entry(id).or_default().entry(stream).or_default() |= self.capturing;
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
    #[inline]
    pub(super) fn await_streams(&mut self, id: Id) -> bool {
        !self.uses.recorded.is_empty() && self.await_recorded(id)
    }

    #[cold]
    fn await_recorded(&mut self, id: Id) -> bool {
        let Some(mut streams) = self.uses.recorded.remove(&id) else { return false };
        // A capture can end only once the streams in it have joined, so nothing is left to wait for on those.
        streams.retain(|_, in_capture| !(*in_capture && self.capturing));
        let state = &mut self.blocks[id].state;
        *state = State::Awaiting { requested: state.requested(), events: streams.len() as u32 };
        if self.capturing {
            self.uses.deferred.push((id, streams.into_keys().collect()));
        } else {
            self.record_events(id, streams.into_keys());
        }
        true
    }

    fn record_events(&mut self, id: Id, streams: impl IntoIterator<Item = Stream>) {
        for stream in streams {
            self.uses.events.entry(stream).or_default().push_back((self.device.record(stream), id));
        }
    }

    fn take_up_deferred(&mut self) {
        for (id, streams) in std::mem::take(&mut self.uses.deferred) {
            if streams.is_empty() { self.retire(id) } else { self.record_events(id, streams) }
        }
    }

    /// Retires the blocks whose events have passed. PyTorch looks only when it is about to allocate.
    #[inline]
    pub(super) fn collect_finished(&mut self) {
        if !(self.uses.events.is_empty() & self.uses.deferred.is_empty()) && !self.capturing {
            self.collect_passed();
        }
    }

    #[cold]
    fn collect_passed(&mut self) {
        self.take_up_deferred();
        let mut events = std::mem::take(&mut self.uses.events);
        events.retain(|_, queue| {
            while let Some((_, id)) = queue.pop_front_if(|(event, _)| self.device.has_passed(event)) {
                self.count_event(id);
            }
            !queue.is_empty()
        });
        self.uses.events = events;
    }

    /// Waits for the streams that hold freed blocks of the chosen pools.
    pub(super) fn wait_for_streams(&mut self, chosen: impl Fn(&Pool) -> bool) {
        self.take_up_deferred();
        let is_chosen = |this: &Self, id: Id| chosen(&this.pools[this.blocks[id].pool as usize]);
        for (stream, queue) in std::mem::take(&mut self.uses.events) {
            for (event, id) in queue {
                if is_chosen(self, id) {
                    self.device.wait_for(&event);
                    self.count_event(id);
                } else {
                    self.uses.events.entry(stream).or_default().push_back((event, id));
                }
            }
        }
        for (ticket, id) in std::mem::take(&mut self.uses.ticketed) {
            if is_chosen(self, id) { self.retire(id) } else { _ = self.uses.ticketed.insert(ticket, id) }
        }
    }

    fn count_event(&mut self, id: Id) {
        match &mut self.blocks[id].state {
            State::Awaiting { events: events @ 2.., .. } => *events -= 1,
            _ => self.retire(id),
        }
    }
}
