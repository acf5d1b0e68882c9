//! Times the model of the allocator on the requests of a snapshot's first trace: `time_allocator SNAPSHOT [EVENTS]`.
//!
//! It prints names and figures in turn, or nothing if the trace starts mid-run. The file EVENTS gets the requests, for a
//! peer to time.

use std::{collections::HashMap, error::Error, fs::File, time::Instant};

use memspec_formats::snapshot::{self, Action};
use memspec_reference::allocator::{Allocator, OutOfMemory, Stats, Stream};

const ROUNDS: usize = 15;

fn main() -> Result<(), Box<dyn Error>> {
    let snapshot = snapshot::read(File::open(std::env::args_os().nth(1).ok_or("name a snapshot")?)?)?;
    // A slot, and the bytes to allocate into it or else 0 to free it.
    let (mut events, mut slots) = (Vec::new(), HashMap::new());
    for event in snapshot.traces.iter().take(1).flatten() {
        if event.action == Action::Alloc {
            slots.insert(event.address, events.len());
            events.push((events.len(), event.size));
        } else if event.action == Action::FreeCompleted {
            let Some(slot) = slots.remove(&event.address) else { return Ok(()) };
            events.push((slot, 0));
        }
    }

    if let Some(file) = std::env::args_os().nth(2) {
        std::fs::write(file, String::from_iter(events.iter().map(|(slot, size)| format!("{slot} {size}\n"))))?;
    }

    let ((ns, stats), (half_ns, _)) = (time(&events)?, time(&events[..events.len() / 2])?);
    let (count, allocated, reserved) = (events.len(), stats.peak_allocated, stats.peak_reserved);
    println!(
        "peak_allocated {allocated} peak_reserved {reserved} events {count} ns_per_event {ns} first_half {half_ns}"
    );
    Ok(())
}

/// Nanoseconds for an event in the fastest round, and the counters at the end. A profiler finds it by name.
#[inline(never)]
fn time(events: &[(usize, u64)]) -> Result<(f64, Stats), OutOfMemory> {
    let (mut best, mut stats) = (f64::INFINITY, Stats::default());
    for _ in 0..ROUNDS {
        let (mut allocator, mut held) = (Allocator::default(), Vec::from_iter(events.iter().map(|_| None)));
        let start = Instant::now();
        for &(slot, size) in events {
            match held[slot].take() {
                Some(block) => allocator.free(block),
                None => held[slot] = Some(allocator.allocate(size, Stream::DEFAULT)?),
            }
        }
        (best, stats) = (best.min(start.elapsed().as_secs_f64()), allocator.stats());
    }
    Ok((best * 1e9 / events.len() as f64, stats))
}
