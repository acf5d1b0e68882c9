//! The socket through which a job's processes reach the board. A request is a line of JSON, and then its payload.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    os::{
        fd::AsRawFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::Path,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::{
    board::{Board, Line, Request},
    exchanges::Ticket,
};

/// If none of the command's processes has worked for this long, no more ranks are on their way.
const IDLE: Duration = Duration::from_secs(4);
/// How long the other ranks get to come to rest once a launch is doomed. One may be waiting for a file, unseen.
const GRACE: Duration = Duration::from_secs(30);
const LOOK: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Header {
    ticket: Ticket,
    length: u64,
    request: Request,
}

enum News {
    Request(Header, Vec<u8>),
    HungUp,
}

pub struct Switchboard {
    pub board: Board,
    listener: UnixListener,
    lines: BTreeMap<Line, UnixStream>,
    sender: Sender<(Line, News)>,
    news: Receiver<(Line, News)>,
    /// When the command was last seen at work.
    busy_at: Instant,
    looked_at: Instant,
    doomed_at: Option<Instant>,
}

impl Switchboard {
    pub fn open(journal: &Path, board: Board) -> io::Result<Self> {
        // A socket's path may be no longer than 107 bytes.
        let folder = File::open(journal)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/switchboard", folder.as_raw_fd()))?;
        listener.set_nonblocking(true)?;
        let (sender, news) = mpsc::channel();
        let now = Instant::now();
        Ok(Self {
            board,
            listener,
            lines: BTreeMap::new(),
            sender,
            news,
            busy_at: now,
            looked_at: now,
            doomed_at: None,
        })
    }

    /// Serves the processes of `command` for a while.
    pub fn serve(&mut self, command: u32, span: Duration) -> io::Result<()> {
        while let Ok((stream, _)) = self.listener.accept() {
            let (line, reader, news) = (self.lines.len(), stream.try_clone()?, self.sender.clone());
            self.lines.insert(line, stream);
            thread::spawn(move || listen(line, reader, &news));
        }
        let end = Instant::now() + span;
        while let Some(Ok((line, news))) =
            end.checked_duration_since(Instant::now()).map(|left| self.news.recv_timeout(left))
        {
            match news {
                News::Request(Header { ticket, request, .. }, payload) => {
                    self.board.handle(line, ticket, request, payload)
                }
                News::HungUp => self.board.hang_up(line),
            }
            self.send();
        }
        if self.is_idle(command) {
            self.board.close_doors();
            self.send();
        }
        self.doomed_at = self.doomed_at.or(self.board.is_doomed().then(Instant::now));
        Ok(())
    }

    /// Whether the command has nothing more to show.
    pub fn is_over(&self) -> bool {
        self.board.is_over() || self.doomed_at.is_some_and(|since| since.elapsed() > GRACE)
    }

    /// The probe reads on a thread of its own, and a process that has ended needs no reply.
    fn send(&mut self) {
        for (line, ticket, body) in self.board.outbox.drain(..) {
            let header = [ticket, body.len() as u64].map(u64::to_le_bytes);
            let _ = (&self.lines[&line]).write_all(&[header.as_flattened(), &body].concat());
        }
    }

    fn is_idle(&mut self, command: u32) -> bool {
        let now = Instant::now();
        if !self.board.is_gathering() {
            self.busy_at = now;
        } else if now - self.looked_at > LOOK {
            self.looked_at = now;
            if is_at_work(Pid::from_u32(command)) {
                self.busy_at = now;
            }
        }
        now - self.busy_at > IDLE
    }
}

fn listen(line: Line, stream: UnixStream, news: &Sender<(Line, News)>) {
    let mut reader = BufReader::new(stream);
    let mut read = || {
        let (mut text, mut payload) = (String::new(), Vec::new());
        reader.read_line(&mut text).ok()?;
        let header: Header = serde_json::from_str(&text).ok()?;
        (&mut reader).take(header.length).read_to_end(&mut payload).ok()?;
        Some(News::Request(header, payload))
    };
    while read().is_some_and(|request| news.send((line, request)).is_ok()) {}
    let _ = news.send((line, News::HungUp));
}

/// Whether the process or one of its descendants is running, or waits for a disk.
fn is_at_work(root: Pid) -> bool {
    let Ok(mut system) = System::new() else { return true };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let descends = |pid| std::iter::successors(Some(pid), |&pid| system.process(pid)?.parent()).any(|pid| pid == root);
    let is_busy = |status| matches!(status, ProcessStatus::Run | ProcessStatus::UninterruptibleDiskSleep);
    system.processes().values().any(|process| is_busy(process.status()) && descends(process.pid()))
}
