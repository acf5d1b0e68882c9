//! Has the kernel refuse any write that would get past the redirection. It takes no privilege.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    path::{Path, PathBuf},
    ptr,
};

use rustix::fs::{Mode, OFlags, open};

use crate::linux::checked;

const WRITE_FILE: u64 = 1 << 1;
/// From `REMOVE_DIR` to `MAKE_SYM`.
const REMOVE_AND_MAKE: u64 = 0x1ff << 4;
/// Linking or moving a file to another folder. Version 1 has no such right, and always refuses that.
const REFER: u64 = 1 << 13;
/// From version 3.
const TRUNCATE: u64 = 1 << 14;

const ASK_VERSION: u32 = 1;
const PATH_BENEATH: u32 = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed_access: u64,
    parent_fd: i32,
}

pub struct Landlock {
    ruleset: OwnedFd,
    handled: u64,
}

impl Landlock {
    /// Of Landlock's interface, if this system gives it.
    pub fn version() -> Option<i64> {
        // SAFETY: with this flag, the call reads nothing.
        checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u64>(), 0_usize, ASK_VERSION) })
            .ok()
    }

    /// Allows any change in these `places`, and writing to devices, to `/proc` and to memspec's standard error.
    pub fn new<'a>(version: i64, places: impl Iterator<Item = &'a PathBuf>) -> io::Result<Self> {
        let since = |first, right| if version >= first { right } else { 0 };
        let handled = WRITE_FILE | REMOVE_AND_MAKE | since(2, REFER) | since(3, TRUNCATE);
        // SAFETY: the attributes may end after their first field. The call returns a new descriptor.
        let ruleset = unsafe {
            let made = libc::syscall(libc::SYS_landlock_create_ruleset, &handled, size_of_val(&handled), 0_u32);
            OwnedFd::from_raw_fd(checked(made)? as i32)
        };
        let (landlock, contents) = (Self { ruleset, handled }, WRITE_FILE | TRUNCATE);
        for place in places {
            landlock.allow_at(place, if place.is_dir() { handled } else { contents })?;
        }
        // These fail only for what needs no rule, such as a pipe, or for what is out of reach anyway.
        let devices = Path::new("/dev").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for place in devices.filter(|path| !path.ends_with("shm")).chain(["/proc".into()]) {
            let _ = landlock.allow_at(&place, contents);
        }
        let _ = landlock.allow(io::stderr().as_fd(), contents);
        Ok(landlock)
    }

    pub fn lets_files_move(&self) -> bool {
        self.handled & REFER != 0
    }

    /// On this thread and all that it starts, for good.
    pub fn enforce(self) -> io::Result<()> {
        // SAFETY: the arguments are numbers.
        unsafe {
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64))?;
            checked(libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0_u32)).map(drop)
        }
    }

    fn allow_at(&self, place: &Path, rights: u64) -> io::Result<()> {
        self.allow(open(place, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.as_fd(), rights)
    }

    fn allow(&self, place: BorrowedFd, rights: u64) -> io::Result<()> {
        let rule = PathBeneath { allowed_access: rights & self.handled, parent_fd: place.as_raw_fd() };
        // SAFETY: the rule has the layout that its kind is defined with.
        checked(unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, self.ruleset.as_raw_fd(), PATH_BENEATH, &rule, 0_u32)
        })
        .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write, thread};

    use super::*;

    #[test]
    fn each_version_refuses_changes_outside_the_places() {
        let Some(latest) = Landlock::version() else {
            // The harness hides what `eprintln!` writes in a test that passes.
            return writeln!(io::stderr(), "skipped: this kernel has no Landlock, so nothing of it was tested")
                .unwrap();
        };
        for version in 1..=latest.min(4) {
            let folder = tempfile::tempdir().unwrap();
            let path = |name: &str| folder.path().join(name);
            fs::create_dir(path("allowed")).and_then(|()| fs::write(path("mine"), "mine")).unwrap();
            let confined = || {
                let landlock = Landlock::new(version, [path("allowed")].iter()).unwrap();
                let lets_files_move = landlock.lets_files_move();
                landlock.enforce().unwrap();
                for refused in [fs::write(path("mine"), ""), fs::remove_file(path("mine")), fs::create_dir(path("new"))]
                {
                    assert_eq!(refused.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
                }
                fs::create_dir(path("allowed/inner")).and_then(|()| fs::write(path("allowed/file"), "new")).unwrap();
                assert_eq!(fs::rename(path("allowed/file"), path("allowed/inner/file")).is_ok(), lets_files_move);
                fs::write("/dev/null", "nothing").unwrap();
            };
            thread::scope(|scope| _ = scope.spawn(confined));
            assert_eq!(fs::read_to_string(path("mine")).unwrap(), "mine");
        }
    }
}
