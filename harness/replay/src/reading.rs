//! Turns each device's trace into a [`Recording`].

use std::{cell::OnceCell, collections::BTreeMap};

use foldhash::HashMap;
use memspec_formats::snapshot::{Action, BlockState, Event, Segment, StackId};
use memspec_reference::allocator::Settings;

use super::{
    caches::Caches,
    device::UNLIMITED,
    partial::Omission,
    recording::{Recording, Step},
    releases::{self, Cause},
    request::{Request, Slot},
    source::Source,
    start::{Inherited, Start},
};

impl Recording {
    /// One for each device that has any memory or any event, or else an empty one.
    pub fn of_each_device(source: &Source) -> Vec<Self> {
        let mut devices = BTreeMap::<_, (Vec<_>, &[_])>::new();
        source.snapshot.segments.iter().for_each(|segment| devices.entry(segment.device).or_default().0.push(segment));
        for (device, trace) in (0..).zip(&source.snapshot.traces) {
            if trace.iter().any(|event| event.action != Action::Note) {
                devices.entry(device).or_default().1 = trace;
            }
        }
        if devices.is_empty() {
            devices.entry(0).or_default();
        }
        devices.into_iter().map(|(device, (segments, events))| Self::new(source, device, &segments, events)).collect()
    }

    fn new(source: &Source, device: u64, segments: &[&Segment], events: &[Event]) -> Self {
        let omission = Omission::of(&source.snapshot, segments, events);
        let is_replayed = omission.is_none_or(Omission::leaves_run);
        // The final state is all there is then. An error that came last still happened in it.
        let last = events.iter().rposition(|event| event.action != Action::Note);
        let error = last.filter(|&last| events[last].action == Action::OutOfMemory).map(|last| &events[last..=last]);
        let events = if is_replayed { events } else { error.unwrap_or_default() };

        let caches = Caches::new(segments, events);
        let mut start = Start::undo(segments, events, &caches);
        let reserved = start.reserved;
        let (_, peak_reserved) = events.iter().fold((reserved, reserved), |(now, peak), event| {
            let now = event.reserved_after(now);
            (now, peak.max(now))
        });
        let (steps, requests) = (Vec::with_capacity(events.len()), Vec::with_capacity(events.len() / 2));
        let recording = Self { device, omission, steps, requests, peak_reserved, ..Self::default() };
        let mut builder = Builder {
            source,
            events,
            caches,
            have_own_stacks: OnceCell::new(),
            recording,
            reserved,
            pressed_at: None,
            live: HashMap::default(),
            inherited: BTreeMap::new(),
        };
        let mut index = 0;
        while index < events.len() {
            index += builder.take(index);
        }
        builder.take_survivors(segments);

        let Builder { mut recording, inherited, reserved, .. } = builder;
        recording.contradictions += start.lay_out(inherited, events, &recording.requests, &source.conf.settings);
        recording.events = events.iter().filter(|event| is_replayed && event.action != Action::Note).count();
        let mut recording = Self { start, final_reserved: reserved, ..recording };
        recording.find_pools(source, segments, events);
        recording
    }
}

struct Builder<'a> {
    source: &'a Source,
    events: &'a [Event],
    caches: Caches,
    have_own_stacks: OnceCell<bool>,
    recording: Recording,
    reserved: u64,
    /// What was reserved when the request under way made the allocator give memory back.
    pressed_at: Option<u64>,
    /// The blocks that are not yet free, by address.
    live: HashMap<u64, Slot>,
    inherited: BTreeMap<u64, Inherited>,
}

impl Builder<'_> {
    /// Returns how many events it took.
    fn take(&mut self, index: usize) -> usize {
        let event = &self.events[index];
        let completes = |next: &Event| next.action == Action::FreeCompleted && next.address == event.address;
        match event.action {
            Action::Alloc => self.allocate(index),
            Action::OutOfMemory => self.fail(index),
            Action::FreeRequested if self.events.get(index + 1).is_some_and(completes) => {
                let slot = self.end_life(index, false);
                self.recording.steps.push(Step::Free(slot));
                return 2;
            }
            Action::FreeRequested => {
                let slot = self.end_life(index, false);
                self.live.insert(event.address, slot);
                self.recording.steps.push(Step::BeginFree(slot));
            }
            Action::FreeCompleted => {
                let slot = self.end_life(index, self.recording.omission.is_none());
                self.recording.steps.push(Step::CompleteFree(slot));
            }
            Action::SegmentAlloc | Action::SegmentMap => {
                self.reserved = event.reserved_after(self.reserved);
                self.recording.steps.push(Step::Grow(event.address));
            }
            Action::SegmentFree | Action::SegmentUnmap => return self.release(index),
            Action::Note => {}
        }
        1
    }

    fn allocate(&mut self, index: usize) {
        let slot = self.add_request(index);
        if let Some(never_freed) = self.live.insert(self.events[index].address, slot) {
            self.recording.contradictions += 1;
            self.recording.steps.push(Step::CompleteFree(never_freed));
        }
        self.recording.allocations += 1;
        self.ask(Step::Allocate(slot));
    }

    fn fail(&mut self, index: usize) {
        let slot = self.add_request(index);
        self.pressed_at.get_or_insert(self.reserved);
        self.ask(Step::Attempt(slot));
        self.recording.fatal = Some(slot);
        // Where the device had room, a cap on the process refused the request, and the free bytes mean nothing.
        let Event { address: free, size, .. } = self.events[index];
        let needed = Settings::default().segment_size(size.min(UNLIMITED));
        let room = self.reserved.saturating_add(if free < needed { free } else { 0 });
        self.recording.capacity = Some(room.max(self.recording.peak_reserved).min(UNLIMITED));
    }

    fn ask(&mut self, request: Step) {
        self.recording.caught += usize::from(self.recording.fatal.take().is_some());
        let steps = &mut self.recording.steps;
        let Some(reserved) = self.pressed_at.take() else { return steps.push(request) };
        // Under pressure the allocator waits for other streams, so the waits that ended just now belong to the request.
        let belongs = |step: &&Step| matches!(step, Step::CompleteFree(_) | Step::Release(_) | Step::Grow(_));
        let first = steps.len() - steps.iter().rev().take_while(belongs).count();
        let waits: Vec<_> = steps.extract_if(first.., |step| matches!(step, Step::CompleteFree(_))).collect();
        steps.insert(first, Step::Squeeze(reserved.max(self.reserved)));
        steps.push(request);
        steps.extend(waits);
    }

    fn release(&mut self, index: usize) -> usize {
        let have_own_stacks = || *self.have_own_stacks.get_or_init(|| releases::have_own_stacks(self.events));
        let (events, peak) = (&self.events[index..], self.recording.peak_reserved);
        let release = releases::read(self.source, events, self.reserved, peak, have_own_stacks);
        if release.cause == Cause::Allocator {
            self.pressed_at.get_or_insert(self.reserved);
        }
        let count = release.ranges.len();
        self.reserved =
            self.events[index..][..count].iter().fold(self.reserved, |sum, event| event.reserved_after(sum));
        self.recording.steps.push(Step::Release(self.recording.releases.len() as u32));
        self.recording.releases.push(release);
        count
    }

    fn add_request(&mut self, index: usize) -> Slot {
        let event = &self.events[index];
        let Event { size, address, stack, owner, .. } = *event;
        let cache = self.caches.of_event(event, index);
        self.recording.requests.push(Request { size, address, event: Some(index as u32), stack, owner, cache });
        self.recording.requests.len() as Slot - 1
    }

    /// A block that is freed but was never allocated was there before the trace.
    fn end_life(&mut self, index: usize, awaiting: bool) -> Slot {
        let event = &self.events[index];
        self.live.remove(&event.address).unwrap_or_else(|| {
            let cache = self.caches.of_event(event, index);
            let Event { size, address, owner, .. } = *event;
            let request = Request { size, address, event: None, stack: StackId::default(), owner, cache };
            self.inherit(request, None, awaiting, index)
        })
    }

    /// So was a block that is in use at the end but was never allocated.
    fn take_survivors(&mut self, segments: &[&Segment]) {
        for segment in segments {
            for block in segment.blocks.iter().filter(|block| block.state != BlockState::Cached) {
                if self.live.remove(&block.address).is_none() {
                    let request = Request {
                        size: block.requested,
                        address: block.address,
                        event: None,
                        stack: block.stack,
                        owner: block.owner,
                        cache: segment.cache,
                    };
                    self.inherit(request, Some(block.size), block.state == BlockState::Awaiting, usize::MAX);
                }
            }
        }
        self.recording.contradictions += self.live.len();
    }

    fn inherit(&mut self, request: Request, size: Option<u64>, awaiting: bool, freed_at: usize) -> Slot {
        let slot = self.recording.requests.len() as Slot;
        let twice = self.inherited.insert(request.address, Inherited { slot, size, awaiting, freed_at }).is_some();
        self.recording.contradictions += usize::from(twice);
        self.recording.requests.push(request);
        slot
    }
}
