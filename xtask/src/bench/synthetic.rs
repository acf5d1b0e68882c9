//! Writes a snapshot of any length, with the instructions that Python uses for one from PyTorch 2.16.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufWriter, Result, Write},
    path::Path,
};

use memspec_reference::allocator::{Allocator, Stream};

/// Allocations in a training step, and frames in a stack.
const TENSORS: u64 = 300;
const DEPTH: usize = 30;
/// Simulated addresses fall from 0, and real ones lie about here.
const TOP: u64 = 1 << 47;

/// Repeats a step that allocates and frees everything, until the file has `bytes`. Returns the number of events.
pub fn write(path: &Path, bytes: u64) -> Result<u64> {
    let mut pickler = Pickler::default();
    pickler.raw(b"\x80\x04}(").text("device_traces").raw(b"]]");
    let (mut file, mut allocator) = (BufWriter::new(File::create(path)?), Allocator::default());
    let (mut step, mut before_step, mut segments) = (Vec::new(), (0, 0), Vec::new());
    // The first steps make the segments. Once one has made none, every later step is the same.
    let mut known = None;
    while known.replace(segments.len()) != Some(segments.len()) {
        before_step = (pickler.events, pickler.memo);
        pickler.raw(b"(");
        let mut held = Vec::new();
        for tensor in 0..TENSORS {
            let (size, reserved) = (1 + tensor * 7919 % 61 * (512 << (tensor % 11)), allocator.stats().reserved);
            let block = allocator.allocate(size, Stream::DEFAULT).expect("a step fits the default device");
            let place = allocator.placement(&block).expect("the size is not 0");
            let (address, stack) = (place.address.wrapping_add(TOP), pickler.stack(tensor));
            if allocator.stats().reserved > reserved {
                pickler.event("segment_alloc", address, place.segment_size, stack);
                segments.push((address, place.segment_size));
            }
            pickler.event("alloc", address, size, stack);
            held.push((block, address, size, stack));
        }
        for (block, address, size, stack) in held.into_iter().rev() {
            allocator.free(block);
            pickler.event("free_requested", address, size, stack);
            pickler.event("free_completed", address, size, stack);
        }
        step = std::mem::take(&mut pickler.raw(b"e").bytes);
        file.write_all(&step)?;
    }
    let repeats = bytes / step.len() as u64;
    (0..repeats).try_for_each(|_| file.write_all(&step))?;
    pickler.events += repeats * (pickler.events - before_step.0);
    pickler.memo += repeats as u32 * (pickler.memo - before_step.1);
    pickler.raw(b"a").text("segments").raw(b"](");
    for (address, size) in segments {
        pickler.raw(b"}(").text("address").int(address).text("total_size").int(size);
        pickler.text("segment_type").text(if size > 2 << 20 { "large" } else { "small" });
        pickler.text("blocks").raw(b"]}(").text("size").int(size).text("state").text("inactive").raw(b"uau");
    }
    file.write_all(&pickler.raw(b"eu.").bytes)?;
    file.flush().map(|()| pickler.events)
}

#[derive(Default)]
struct Pickler {
    bytes: Vec<u8>,
    events: u64,
    /// The length of the memo, and places in it.
    memo: u32,
    texts: HashMap<&'static str, u32>,
    frames: HashMap<u64, u32>,
}

impl Pickler {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Writes a value and memoizes it.
    fn stored(&mut self, bytes: &[u8]) -> u32 {
        self.raw(bytes).raw(b"\x94").memo += 1;
        self.memo - 1
    }

    fn recall(&mut self, place: u32) -> &mut Self {
        match u8::try_from(place) {
            Ok(place) => self.raw(&[b'h', place]),
            Err(_) => self.raw(b"j").raw(&place.to_le_bytes()),
        }
    }

    fn text(&mut self, text: &'static str) -> &mut Self {
        if let Some(&place) = self.texts.get(text) {
            return self.recall(place);
        }
        let place = self.raw(&[0x8c, text.len() as u8]).stored(text.as_bytes());
        self.texts.insert(text, place);
        self
    }

    fn int(&mut self, int: u64) -> &mut Self {
        let bytes = int.to_le_bytes();
        match int {
            ..0x100 => self.raw(b"K").raw(&bytes[..1]),
            0x100..0x8000_0000 => self.raw(b"J").raw(&bytes[..4]),
            _ => self.raw(b"\x8a\x07").raw(&bytes[..7]),
        }
    }

    /// Leaves a list of frames in the memo, and returns its place.
    fn stack(&mut self, tensor: u64) -> u32 {
        let list = self.stored(b"]");
        self.raw(b"(");
        for line in (tensor % 20..).take(DEPTH) {
            if let Some(&place) = self.frames.get(&line) {
                self.recall(place);
            } else {
                let place = self.stored(b"}");
                self.frames.insert(line, place);
                self.raw(b"(")
                    .text("name")
                    .text("forward")
                    .text("filename")
                    .text("model.py")
                    .text("line")
                    .int(line)
                    .raw(b"u");
            }
        }
        self.raw(b"e0");
        list
    }

    fn event(&mut self, action: &'static str, address: u64, size: u64, stack: u32) {
        self.events += 1;
        let time = 1_800_000_000_000_000 + self.events;
        self.stored(b"}");
        self.raw(b"(").text("action").text(action).text("addr").int(address).text("size").int(size);
        self.text("stream").int(0).text("time_us").int(time).text("compile_context").stored(b"\x8c\x03N/A");
        self.text("user_metadata").text("").text("pool_id").stored(b"K\0K\0\x86");
        self.text("frames").recall(stack).raw(b"u");
    }
}
