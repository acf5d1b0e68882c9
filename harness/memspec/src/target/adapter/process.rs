//! An adapter's process: a line in, a line out, within a time limit.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use memspec_confine::Warden;

use crate::units::human;

const MAX_LINE_BYTES: u64 = 128 << 20;
/// How much of the end of standard error is kept.
const MAX_LOG_BYTES: usize = 4096;
/// How soon a crash is noticed when a child of the adapter keeps its output open.
const TICK: Duration = Duration::from_millis(50);
/// How long a process that is ending gets to leave its status and its last words.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Process {
    child: Child,
    warden: Warden,
    requests: Sender<Vec<u8>>,
    replies: Receiver<Vec<u8>>,
    log: Arc<Mutex<VecDeque<u8>>>,
    logger: JoinHandle<()>,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let warden = Warden::of(&mut command)?;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };

        // A write can block as well as a read, so both are left to a thread that nobody has to wait for.
        let ((requests, asked), (answered, replies)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            for request in asked {
                let mut line = Vec::new();
                // If either fails the line stays empty, as at the end of the output.
                let _ = input.write_all(&request);
                let _ = output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
                let _ = answered.send(line);
            }
        });
        let log = Arc::default();
        let logger = thread::spawn({
            let log = Arc::clone(&log);
            move || keep_tail(errors, &log)
        });
        Ok(Self { child, warden, requests, replies, log, logger })
    }

    /// Writes `request` and reads a line. The error says what the adapter did instead.
    pub fn exchange(&mut self, request: Vec<u8>, limit: Duration) -> Result<Vec<u8>, String> {
        let _ = self.requests.send(request);
        let asked = Instant::now();
        loop {
            let exited = self.has_exited();
            match self.replies.recv_timeout(TICK) {
                Ok(line) if line.len() as u64 == MAX_LINE_BYTES => {
                    return Err(format!("wrote a line of more than {}", human(MAX_LINE_BYTES)));
                }
                Ok(line) if !line.is_empty() => return Ok(line),
                Err(RecvTimeoutError::Timeout) if !exited && asked.elapsed() < limit => {}
                Err(RecvTimeoutError::Timeout) if !exited => {
                    return Err(format!("gave no reply in {} s", limit.as_secs_f64()));
                }
                _ => {
                    wait_until(|| self.has_exited());
                    let status = self.child.try_wait().ok().flatten();
                    return Err(status.map_or("closed its output".into(), |status| format!("ended with {status}")));
                }
            }
        }
    }

    pub fn clear_log(&self) {
        self.log.lock().unwrap().clear();
    }

    /// Ends the process, and returns the end of its standard error.
    pub fn last_words(mut self) -> String {
        self.end();
        wait_until(|| self.logger.is_finished());
        String::from_utf8_lossy(self.log.lock().unwrap().make_contiguous()).trim_end().into()
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    fn end(&mut self) {
        self.warden.end();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

fn keep_tail(mut errors: impl Read, log: &Mutex<VecDeque<u8>>) {
    let mut chunk = [0; MAX_LOG_BYTES];
    while let Ok(length @ 1..) = errors.read(&mut chunk) {
        let mut log = log.lock().unwrap();
        log.extend(&chunk[..length]);
        let excess = log.len().saturating_sub(MAX_LOG_BYTES);
        log.drain(..excess);
    }
}

fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(1));
    }
}
