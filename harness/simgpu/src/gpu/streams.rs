//! Streams, events, and the work that is pending on them.

use std::collections::BTreeMap;

use super::{Error, Handle, Result, require};

pub const DEFAULT_STREAM: Handle = 0;
/// `cudaStreamLegacy`, another name for the default stream.
const LEGACY_STREAM: Handle = 1;
/// `cudaStreamPerThread`
const PER_THREAD_STREAM: Handle = 2;

/// A point in time: how many launches on each stream come before it.
type Point = BTreeMap<Handle, u64>;

#[derive(Default)]
struct Stream {
    priority: i32,
    /// Where work that is queued now would start.
    tail: Point,
}

pub struct Streams {
    streams: BTreeMap<Handle, Stream>,
    events: BTreeMap<Handle, Point>,
    launched: Point,
    finished: Point,
    last_handle: Handle,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            streams: [(DEFAULT_STREAM, Stream::default())].into(),
            events: BTreeMap::new(),
            launched: Point::new(),
            finished: Point::new(),
            last_handle: 0,
        }
    }
}

impl Streams {
    pub fn create(&mut self, priority: i32) -> Handle {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream { priority, tail: Point::new() });
        handle
    }

    pub fn destroy(&mut self, stream: Handle) -> Result {
        require(stream != DEFAULT_STREAM && self.streams.remove(&stream).is_some(), Error::InvalidHandle)
    }

    pub fn check(&mut self, stream: Handle) -> Result {
        self.stream(stream).map(drop)
    }

    pub fn priority(&mut self, stream: Handle) -> Result<i32> {
        Ok(self.stream(stream)?.priority)
    }

    /// Queues work that stays pending until something waits for it.
    pub fn launch(&mut self, stream: Handle) -> Result {
        let count = self.launched.get(&stream).map_or(1, |count| count + 1);
        self.stream(stream)?.tail.insert(stream, count);
        self.launched.insert(stream, count);
        Ok(())
    }

    pub fn query(&mut self, stream: Handle) -> Result {
        let tail = self.stream(stream)?.tail.clone();
        self.has_passed(&tail)
    }

    pub fn synchronize(&mut self, stream: Handle) -> Result {
        let tail = self.stream(stream)?.tail.clone();
        advance(&mut self.finished, &tail);
        Ok(())
    }

    pub fn synchronize_all(&mut self) {
        advance(&mut self.finished, &self.launched);
    }

    pub fn create_event(&mut self) -> Handle {
        let handle = self.new_handle();
        self.events.insert(handle, Point::new());
        handle
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        require(self.events.remove(&event).is_some(), Error::InvalidHandle)
    }

    pub fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let tail = self.stream(stream)?.tail.clone();
        *self.events.get_mut(&event).ok_or(Error::InvalidHandle)? = tail;
        Ok(())
    }

    pub fn query_event(&self, event: Handle) -> Result {
        self.has_passed(self.events.get(&event).ok_or(Error::InvalidHandle)?)
    }

    pub fn synchronize_event(&mut self, event: Handle) -> Result {
        advance(&mut self.finished, self.events.get(&event).ok_or(Error::InvalidHandle)?);
        Ok(())
    }

    /// Puts a stream's later work after an event. The host does not wait.
    pub fn follow(&mut self, stream: Handle, event: Handle) -> Result {
        let point = self.events.get(&event).ok_or(Error::InvalidHandle)?.clone();
        advance(&mut self.stream(stream)?.tail, &point);
        Ok(())
    }

    fn has_passed(&self, point: &Point) -> Result {
        require(point.iter().all(|(stream, count)| self.finished.get(stream) >= Some(count)), Error::NotReady)
    }

    fn stream(&mut self, handle: Handle) -> Result<&mut Stream> {
        require(handle != PER_THREAD_STREAM, Error::NotModelled)?;
        let handle = if handle == LEGACY_STREAM { DEFAULT_STREAM } else { handle };
        self.streams.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    /// PyTorch orders its pools by the stream's handle, so handles rise. It also wants them aligned like pointers.
    fn new_handle(&mut self) -> Handle {
        self.last_handle += 256;
        self.last_handle
    }
}

fn advance(point: &mut Point, to: &Point) {
    for (&stream, &count) in to {
        let reached = point.entry(stream).or_default();
        *reached = count.max(*reached);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_an_event_ends_only_the_work_before_it() -> Result {
        let mut streams = Streams::default();
        let (stream, event) = (streams.create(0), streams.create_event());
        streams.query_event(event)?;
        streams.launch(stream)?;
        streams.record(event, stream)?;
        streams.launch(stream)?;
        streams.synchronize(DEFAULT_STREAM)?;
        assert_eq!(streams.query_event(event), Err(Error::NotReady));
        streams.synchronize_event(event)?;
        assert_eq!((streams.query_event(event), streams.query(stream)), (Ok(()), Err(Error::NotReady)));
        streams.synchronize_all();
        streams.query(stream)
    }

    #[test]
    fn waiting_for_a_stream_ends_the_work_that_it_follows() -> Result {
        let mut streams = Streams::default();
        let (first, second, event) = (streams.create(0), streams.create(0), streams.create_event());
        streams.launch(first)?;
        streams.record(event, first)?;
        streams.follow(second, event)?;
        assert_eq!(streams.query(second), Err(Error::NotReady));
        streams.synchronize(second)?;
        streams.query(first)
    }
}
