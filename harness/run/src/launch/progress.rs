//! Says now and then how far a script has come. It takes whole lines, since the script writes to the same terminal.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use memspec_core::{
    note,
    units::{grouped, human},
    words::printable,
};
use serde::Deserialize;

const INTERVAL: Duration = Duration::from_secs(5);

/// What the probe last wrote.
#[derive(Deserialize)]
struct State {
    doing: String,
    steps: u64,
    peak_reserved: u64,
}

pub struct Progress {
    file: PathBuf,
    start: Instant,
    next: Duration,
    shown: Vec<u8>,
}

impl Progress {
    /// The probe reports its progress only if it finds the file that this makes.
    pub fn ask(journal: &Path) -> io::Result<Self> {
        let file = journal.join("progress");
        fs::write(&file, "")?;
        Ok(Self { file, start: Instant::now(), next: Duration::ZERO, shown: Vec::new() })
    }

    /// Shows the first news at once, and then some at each interval.
    pub fn show(&mut self) {
        let elapsed = self.start.elapsed();
        if elapsed < self.next {
            return;
        }
        let Some(news) = fs::read(&self.file).ok().filter(|news| *news != self.shown) else { return };
        // The probe may be in the middle of writing it.
        let Ok(State { doing, steps, peak_reserved }) = serde_json::from_slice(&news) else { return };
        let (seconds, steps, peak) = (elapsed.as_secs(), grouped(steps), human(peak_reserved));
        note!("memspec: {seconds} s, step {steps}, {peak} reserved so far (provisional); {}", printable(&doing));
        (self.shown, self.next) = (news, elapsed + INTERVAL);
    }
}
