//! A system call of the script's that waits for memspec's answer.

use std::{
    ffi::{CStr, OsStr},
    fs::{self, File},
    io, mem,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use libc::{seccomp_notif, seccomp_notif_addfd};
use rustix::io::Errno;

use super::checked;

const PATIENCE_MS: i32 = 10;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the caller and the one who answers take turns on one processor.
const TAKE_TURNS: u64 = 1;

/// Where the calls come from.
#[derive(Clone)]
pub struct Listener(Arc<OwnedFd>);

pub struct Call {
    notice: seccomp_notif,
    listener: Listener,
}

pub enum Answer {
    Proceed,
    Return(i64),
    Fail(i32),
    /// The call returns this file.
    Give {
        file: File,
        closes_on_exec: bool,
    },
    /// It takes a wait, during which other calls must be answered.
    Later(Box<dyn FnOnce() -> Answer + Send>),
}

impl From<io::Error> for Answer {
    fn from(error: io::Error) -> Self {
        Self::Fail(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

impl Listener {
    pub fn new(calls: OwnedFd) -> Self {
        // SAFETY: the argument is a number. Linux before 6.6 refuses it, and is only slower.
        unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, TAKE_TURNS) };
        Self(Arc::new(calls))
    }

    /// Fails before Linux 5.9. A later one only finds that there is no such call.
    pub fn ensure_it_gives_files(&self) -> io::Result<()> {
        let srcfd = self.0.as_raw_fd() as u32;
        match self.give(seccomp_notif_addfd { id: 0, flags: 0, srcfd, newfd: 0, newfd_flags: 0 }) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// The next call, if one comes soon.
    pub fn receive(&self) -> Option<Call> {
        let mut ready = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: each call gets the structure that it is defined with, and the kernel wants a notification zeroed.
        unsafe {
            let mut notice: seccomp_notif = mem::zeroed();
            libc::poll(&mut ready, 1, PATIENCE_MS);
            (ready.revents & libc::POLLIN != 0
                && libc::ioctl(ready.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) == 0)
                .then(|| Call { notice, listener: self.clone() })
        }
    }

    fn give(&self, gift: seccomp_notif_addfd) -> io::Result<i64> {
        // SAFETY: the call gets the structure that it is defined with.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift) })
    }
}

impl Call {
    pub fn number(&self) -> i64 {
        self.notice.data.nr.into()
    }

    pub fn arguments(&self) -> [u64; 6] {
        self.notice.data.args
    }

    /// An entry in the caller's part of `/proc`.
    pub fn caller(&self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.notice.pid).into()
    }

    /// The number on one line of such an entry.
    pub fn figure(&self, entry: &str, label: &str, radix: u32) -> io::Result<u64> {
        let text = fs::read(self.caller(entry))?;
        let parse = |line: &str| u64::from_str_radix(line.strip_prefix(label)?.trim(), radix).ok();
        String::from_utf8_lossy(&text).lines().find_map(parse).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// Reads from the caller's memory, until `bytes` is full or the memory ends.
    fn read(&self, at: u64, bytes: &mut [u8]) -> io::Result<usize> {
        File::open(self.caller("mem"))?.read_at(bytes, at).or(Err(Errno::FAULT.into()))
    }

    pub fn fill(&self, at: u64, bytes: &mut [u8]) -> io::Result<()> {
        if bytes.is_empty() || self.read(at, bytes)? == bytes.len() { Ok(()) } else { Err(Errno::FAULT.into()) }
    }

    pub fn array<const N: usize>(&self, at: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(at, &mut bytes).map(|()| bytes)
    }

    pub fn name(&self, at: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self.read(at, &mut bytes)?;
        let name = CStr::from_bytes_until_nul(&bytes[..length]).or(Err(Errno::NAMETOOLONG))?;
        Ok(OsStr::from_bytes(name.to_bytes()).into())
    }

    /// Leads to what the caller has open, or with `AT_FDCWD` to its working folder.
    pub fn handle(&self, descriptor: i32) -> PathBuf {
        if descriptor == libc::AT_FDCWD { self.caller("cwd") } else { self.caller(&format!("fd/{descriptor}")) }
    }

    /// From the root, for a `name` that starts from such a `folder`.
    pub fn path(&self, folder: i32, name: &Path) -> io::Result<PathBuf> {
        Ok(if name.is_absolute() { name.into() } else { fs::read_link(self.handle(folder))?.join(name) })
    }

    pub fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        let memory = File::options().write(true).open(self.caller("mem"))?;
        // A caller that a signal has interrupted may have another use for that memory by now.
        // SAFETY: the call gets the number that it is defined with.
        checked(unsafe {
            libc::ioctl(self.listener.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.notice.id)
        })?;
        memory.write_all_at(bytes, at).or(Err(Errno::FAULT.into()))
    }

    /// Gives the caller a file, under a new descriptor or `in_place_of` one.
    pub fn give(&self, file: File, in_place_of: Option<i32>, closes_on_exec: bool) -> io::Result<i64> {
        self.listener.give(seccomp_notif_addfd {
            id: self.notice.id,
            flags: in_place_of.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: in_place_of.unwrap_or_default() as u32,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        })
    }

    pub fn reply(self, answer: Answer) {
        let mut reply = libc::seccomp_notif_resp { id: self.notice.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Proceed => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Return(value) => reply.val = value,
            Answer::Fail(error) => reply.error = -error,
            Answer::Give { file, closes_on_exec } => {
                let given = self.give(file, None, closes_on_exec);
                return self.reply(given.map_or_else(Answer::from, Answer::Return));
            }
            Answer::Later(answer) => return drop(thread::spawn(|| self.reply(answer()))),
        }
        // SAFETY: the call gets the structure that it is defined with. It fails only if the caller has gone.
        unsafe { libc::ioctl(self.listener.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}
