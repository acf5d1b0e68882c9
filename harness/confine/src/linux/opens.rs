//! A file that the script is about to open.

use std::{fs::File, io, path::PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat, openat2};

use super::call::Call;

pub struct Open {
    /// From the root, as the script sees it.
    path: PathBuf,
    /// Leads to the script's root folder.
    root: PathBuf,
    pub flags: OFlags,
}

impl Open {
    /// `None` for any call but `openat`, and for one with which the kernel will find fault too.
    pub fn of(call: &Call) -> Option<Self> {
        let [folder, name, flags, ..] = (call.number() == libc::SYS_openat).then(|| call.arguments())?;
        let path = call.path(folder as i32, &call.name(name).ok()?).ok()?;
        Some(Self { path, root: call.caller("root"), flags: OFlags::from_bits_retain(flags as u32) })
    }

    pub fn closes_on_exec(&self) -> bool {
        self.flags.contains(OFlags::CLOEXEC)
    }

    /// The file in the script's own mounts, as a handle that neither reads nor writes.
    pub fn find(&self) -> io::Result<File> {
        let handle = OFlags::PATH | OFlags::CLOEXEC;
        let root = openat(CWD, &self.root, handle, Mode::empty())?;
        let flags = handle | (self.flags & OFlags::NOFOLLOW);
        Ok(openat2(root, &self.path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?.into())
    }
}
