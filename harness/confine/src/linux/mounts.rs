//! The mounts of a script's own namespace. They are made between `fork` and `exec`, so everything is prepared beforehand.

use std::{
    ffi::{CStr, CString},
    fs::File,
    io::{self, Write},
    os::{fd::FromRawFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    ptr,
};

use libc::{AT_FDCWD, syscall};

use super::checked;

/// An overlay on a folder.
pub struct Layer {
    folder: CString,
    options: CString,
    is_mounted: bool,
}

impl Layer {
    pub fn new(lower: &Path, upper: &Path, work: &Path) -> io::Result<Self> {
        let mut options = b"userxattr".to_vec();
        for (name, path) in [(",lowerdir=", lower), (",upperdir=", upper), (",workdir=", work)] {
            let escaped = |&byte: &u8| b",:\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
            options.extend(name.bytes().chain(path.as_os_str().as_bytes().iter().flat_map(escaped)));
        }
        Ok(Self { folder: c_path(lower)?, options: CString::new(options)?, is_mounted: false })
    }
}

pub struct Mounts {
    layers: Vec<Layer>,
    /// Places that stay as they are, each with room for a descriptor.
    allowed: Vec<(CString, i64)>,
    here: CString,
    /// Files, and what makes a user namespace keep the user's own identity.
    identity: [(&'static CStr, String); 3],
}

impl Mounts {
    /// Added to an error's number, to tell it from a failure of `exec`.
    pub const REFUSED: i32 = 1 << 16;

    pub fn new(layers: Vec<Layer>, allowed: &[PathBuf], here: &Path) -> io::Result<Self> {
        // SAFETY: these cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        Ok(Self {
            layers,
            allowed: allowed.iter().map(|path| Ok((c_path(path)?, 0))).collect::<io::Result<_>>()?,
            here: c_path(here)?,
            identity: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{user} {user} 1")),
                (c"/proc/self/gid_map", format!("{group} {group} 1")),
            ],
        })
    }

    pub fn enter(&mut self) -> io::Result<()> {
        let entered = self.unshare().and_then(|()| self.mount());
        entered.map_err(|error| io::Error::from_raw_os_error(Self::REFUSED + error.raw_os_error().unwrap_or_default()))
    }

    fn unshare(&self) -> io::Result<()> {
        // SAFETY: every pointer is to a live string or buffer of the stated length.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                checked(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                for (file, text) in &self.identity {
                    // It is closed at once: a mount with a file open for writing cannot be made read-only.
                    File::from_raw_fd(checked(libc::open(file.as_ptr(), libc::O_WRONLY))? as i32)
                        .write_all(text.as_bytes())?;
                }
            }
            // Nothing that follows may reach the machine's own mounts.
            checked(libc::mount(
                ptr::null(),
                c"/".as_ptr(),
                ptr::null(),
                libc::MS_REC | libc::MS_PRIVATE,
                ptr::null(),
            ))?;
        }
        Ok(())
    }

    /// Whatever gets no overlay is left read-only.
    fn mount(&mut self) -> io::Result<()> {
        // SAFETY: every pointer is to a live string.
        unsafe {
            for (path, tree) in &mut self.allowed {
                let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
                *tree = checked(syscall(libc::SYS_open_tree, AT_FDCWD, path.as_ptr(), flags))?;
            }
            for Layer { folder, options, is_mounted } in &mut self.layers {
                let kind = c"overlay".as_ptr();
                *is_mounted = libc::mount(kind, folder.as_ptr(), kind, 0, options.as_ptr().cast()) == 0;
            }
            if !self.layers.iter().any(|layer| layer.is_mounted) {
                return Err(io::Error::last_os_error());
            }
            set_read_only(c"/", true)?;
            set_read_only(c"/proc", false)?;
            self.layers
                .iter()
                .filter(|layer| layer.is_mounted)
                .try_for_each(|layer| set_read_only(&layer.folder, false))?;
            for (path, tree) in &self.allowed {
                let flags = libc::MOVE_MOUNT_F_EMPTY_PATH;
                checked(syscall(libc::SYS_move_mount, *tree, c"".as_ptr(), AT_FDCWD, path.as_ptr(), flags))?;
            }
            // The working folder is still the one under the overlay.
            checked(libc::chdir(self.here.as_ptr())).map(drop)
        }
    }
}

/// Sets it for all the mounts beneath as well, and clears it for the one alone.
fn set_read_only(path: &CStr, on: bool) -> io::Result<()> {
    let (set, clear, flags) =
        if on { (libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE) } else { (0, libc::MOUNT_ATTR_RDONLY, 0) };
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers are live, and the size is the structure's.
    checked(unsafe { syscall(libc::SYS_mount_setattr, AT_FDCWD, path.as_ptr(), flags, &change, size_of_val(&change)) })
        .map(drop)
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
