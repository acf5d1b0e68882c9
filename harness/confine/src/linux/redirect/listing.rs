//! Lists a folder that has entries both of the user's and of the script's.
//!
//! A list takes several calls, and memspec cannot tell one descriptor from a later one of the same number. So after each
//! call the descriptor is replaced by one whose position is a ticket for the rest of the list.

use std::{
    collections::{HashMap, VecDeque},
    ffi::OsStr,
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirEntryExt, MetadataExt},
    },
    path::Path,
};

use rustix::io::Errno;

use super::view::View;
use crate::linux::call::{Answer, Call};

/// The ticket for nothing more. The others follow it, far from the positions that file systems count up from 0.
const END: u64 = 1 << 30;

#[derive(Default)]
pub struct Listings {
    rests: HashMap<u64, VecDeque<Vec<u8>>>,
    issued: u64,
}

impl Listings {
    /// Answers `getdents64`.
    pub fn answer(&mut self, call: &Call, view: &View) -> io::Result<Answer> {
        let [descriptor, buffer, size, ..] = call.arguments();
        let (descriptor, size) = (descriptor as i32, size as u32 as usize);
        let Some(folder) = fs::read_link(call.handle(descriptor)).ok().filter(|it| it.is_dir() && view.differs(it))
        else {
            return Ok(Answer::Proceed);
        };
        let state = format!("fdinfo/{descriptor}");
        let mut rest = match call.figure(&state, "pos:", 10)? {
            0 => records(view, &folder)?,
            END => return Ok(Answer::Return(0)),
            ticket if let Some(rest) = self.rests.remove(&ticket) => rest,
            // The kernel began this list before the folder was changed.
            _ => return Ok(Answer::Proceed),
        };
        let mut batch = Vec::new();
        while let Some(record) = rest.pop_front_if(|record| batch.len() + record.len() <= size) {
            batch.extend(record);
        }
        if batch.is_empty() {
            return Err(Errno::INVAL.into());
        }
        call.write(buffer, &batch)?;

        let mut successor = File::open(&folder)?;
        successor.seek(SeekFrom::Start(self.ticket(rest)))?;
        call.give(successor, Some(descriptor), call.figure(&state, "flags:", 8)? & libc::O_CLOEXEC as u64 != 0)?;
        Ok(Answer::Return(batch.len() as i64))
    }

    fn ticket(&mut self, rest: VecDeque<Vec<u8>>) -> u64 {
        if rest.is_empty() {
            return END;
        }
        self.issued += 1;
        self.rests.insert(END + self.issued, rest);
        END + self.issued
    }
}

fn records(view: &View, folder: &Path) -> io::Result<VecDeque<Vec<u8>>> {
    let mut records = VecDeque::new();
    for name in [".", ".."] {
        records.push_back(record(folder.join(name).metadata()?.ino(), libc::DT_DIR, name.as_ref()));
    }
    records.extend(view.list(folder).into_iter().map(|(name, entry)| {
        let kind = match entry.file_type() {
            Ok(kind) if kind.is_dir() => libc::DT_DIR,
            Ok(kind) if kind.is_file() => libc::DT_REG,
            _ => libc::DT_UNKNOWN,
        };
        record(entry.ino(), kind, &name)
    }));
    Ok(records)
}

/// A `linux_dirent64`.
fn record(inode: u64, kind: u8, name: &OsStr) -> Vec<u8> {
    let length = (std::mem::offset_of!(libc::dirent64, d_name) + name.len() + 1).next_multiple_of(8);
    let head = [&inode.to_ne_bytes()[..], &END.to_ne_bytes(), &(length as u16).to_ne_bytes(), &[kind]];
    let mut record = [&head.concat(), name.as_bytes()].concat();
    record.resize(length, 0);
    record
}
