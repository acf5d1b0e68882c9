//! The files as the script sees them: its own in the scratch folder, over the user's, less those that it has removed.
//!
//! A *path* is what the script calls a file, from the root and through no link. A *location* is where that really is.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    fs::{self, DirEntry, File, Metadata},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, symlink},
    },
    path::{Component, Path, PathBuf},
};

use rustix::{
    fs::{Access, access},
    io::Errno,
};

use crate::linux::{below_root, scratch::make_folders};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct View {
    scratch: PathBuf,
    allowed: Vec<PathBuf>,
    /// Nothing of the user's shows at these paths, or beneath them.
    removed: HashSet<PathBuf>,
}

pub struct Entry {
    pub location: PathBuf,
    pub about: Metadata,
}

/// Where a name leads.
pub struct Place {
    /// Only its last part may be missing.
    pub path: io::Result<PathBuf>,
    /// Whether the kernel gets just as far by that name, since the way crosses nothing that the script has changed.
    pub is_direct: bool,
}

impl Entry {
    fn at(location: PathBuf) -> io::Result<Self> {
        location.symlink_metadata().map(|about| Self { location, about })
    }
}

impl View {
    pub fn new(scratch: PathBuf, allowed: Vec<PathBuf>) -> Self {
        Self { scratch, allowed, removed: HashSet::new() }
    }

    /// The only places in which anything really changes.
    pub fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.allowed.iter().chain([&self.scratch])
    }

    /// Whether the script acts on the file itself.
    pub fn is_real(&self, path: &Path) -> bool {
        path.starts_with("/proc") || self.allowed.iter().any(|place| path.starts_with(place))
    }

    /// The kernel reports locations, as for a working folder.
    pub fn path_of(&self, location: &Path) -> PathBuf {
        let inner = location.strip_prefix(&self.scratch).ok().filter(|inner| inner.file_name().is_some());
        inner.map_or_else(|| location.into(), |inner| Path::new("/").join(inner))
    }

    /// Follows a `name` from the root, for the caller whose part of `/proc` is `process`.
    pub fn resolve(&self, name: &Path, follows_last: bool, process: &Path) -> Place {
        let mut is_direct = true;
        let path = self.walk(name, follows_last, process, &mut is_direct).and_then(|path| {
            let is_file = |entry: Entry| !(entry.about.is_dir() || entry.about.is_symlink());
            if names_folder(name) && self.find(&path).is_ok_and(is_file) { Err(Errno::NOTDIR.into()) } else { Ok(path) }
        });
        Place { path, is_direct }
    }

    fn walk(&self, name: &Path, follows_last: bool, process: &Path, is_direct: &mut bool) -> io::Result<PathBuf> {
        let mut name = name.to_owned();
        'links: for _ in 0..=MAX_LINKS {
            let (seen, mut path) = (self.path_of(&name), PathBuf::new());
            *is_direct &= seen == name;
            let mut parts = seen.components();
            while let Some(part) = parts.next() {
                if part == Component::ParentDir {
                    path.pop();
                    continue;
                }
                path.push(part);
                let (found, is_last) = (self.find(&path), parts.clone().next().is_none());
                *is_direct &= found.as_ref().map_or_else(|_| !self.hides(&path), |entry| entry.location == path);
                match found {
                    Ok(link) if link.about.is_symlink() && (follows_last || !is_last) => {
                        let is_self = ["/proc/self", "/proc/thread-self"].iter().any(|it| path == Path::new(it));
                        let target = if is_self { process.into() } else { fs::read_link(&link.location)? };
                        if !(is_last && is_handle(&link, &target)) {
                            name = path.with_file_name(target).join(parts.as_path());
                            continue 'links;
                        }
                    }
                    Ok(entry) if !(is_last || entry.about.is_dir()) => return Err(Errno::NOTDIR.into()),
                    Err(error) if !(is_last && error.kind() == io::ErrorKind::NotFound) => return Err(error),
                    _ => {}
                }
            }
            return Ok(path);
        }
        Err(Errno::LOOP.into())
    }

    /// A folder that both have is the user's, so that it stays the same folder when the script first writes in it.
    pub fn find(&self, path: &Path) -> io::Result<Entry> {
        match (!self.is_real(path)).then(|| Entry::at(self.own(path))) {
            Some(Ok(own)) if own.about.is_dir() => {
                Ok(self.users(path).ok().filter(|it| it.about.is_dir()).unwrap_or(own))
            }
            Some(Ok(own)) => Ok(own),
            _ => self.users(path),
        }
    }

    fn users(&self, path: &Path) -> io::Result<Entry> {
        if self.hides(path) { Err(Errno::NOENT.into()) } else { Entry::at(path.into()) }
    }

    /// The scratch folder leads back to the root, where a script that empties the temporary folder must not get.
    fn hides(&self, path: &Path) -> bool {
        path == self.scratch || path.ancestors().any(|it| self.removed.contains(it))
    }

    fn own(&self, path: &Path) -> PathBuf {
        self.scratch.join(below_root(path))
    }

    /// Whether the kernel's list of the folder at this `location` would be wrong.
    pub fn differs(&self, location: &Path) -> bool {
        let path = self.path_of(location);
        path == location && !self.is_real(&path) && (self.own(&path).is_dir() || self.hides(&path))
    }

    pub fn list(&self, folder: &Path) -> BTreeMap<OsString, DirEntry> {
        let entries = |location: &Path| fs::read_dir(location).into_iter().flatten().flatten();
        let users = entries(folder).filter(|entry| !self.hides(&entry.path()));
        users.chain(entries(&self.own(folder))).map(|entry| (entry.file_name(), entry)).collect()
    }

    /// The location at which to make or remove an entry.
    pub fn room(&self, path: &Path) -> io::Result<PathBuf> {
        if self.allowed.iter().any(|place| place == path) {
            return Err(Errno::BUSY.into());
        } else if self.is_real(path) {
            return Ok(path.into());
        }
        let folder = path.parent().ok_or(Errno::BUSY)?;
        ensure_writable(&self.find(folder)?.location)?;
        make_folders(&self.scratch, folder).map(|_| self.own(path))
    }

    /// The location at which to change an entry. One of the user's is copied there first, with or without its contents.
    pub fn copy(&self, path: &Path, with_contents: bool) -> io::Result<PathBuf> {
        let Entry { location, about } = self.find(path)?;
        if location != path || self.is_real(path) {
            return Ok(location);
        } else if about.is_dir() {
            return make_folders(&self.scratch, path);
        }
        make_folders(&self.scratch, path.parent().unwrap_or(path))?;
        let copy = self.own(path);
        if about.is_symlink() {
            symlink(fs::read_link(path)?, &copy)?;
        } else if about.is_file() {
            let mut file = File::create_new(&copy)?;
            let mut fill = || {
                with_contents.then(|| io::copy(&mut File::open(path)?, &mut file)).transpose()?;
                file.set_modified(about.modified()?).and_then(|()| file.set_permissions(about.permissions()))
            };
            fill().inspect_err(|_| _ = fs::remove_file(&copy))?;
        } else {
            return Err(Errno::ROFS.into());
        }
        Ok(copy)
    }

    /// Puts empty entries in the scratch folder where only the user has one, so that the kernel can judge a removal as it
    /// would the real one. They are noted in `made`, and must go again if it fails.
    pub fn placeholder(&self, path: &Path, made: &mut Vec<PathBuf>) -> io::Result<()> {
        match self.find(path) {
            Ok(entry) if entry.location != path || self.is_real(path) => Ok(()),
            Ok(entry) if entry.about.is_dir() => {
                make_folders(&self.scratch, path)?;
                let Some(name) = self.list(path).into_keys().next() else { return Ok(()) };
                let inner = path.join(name);
                // An allowed place, too, keeps its folder from being empty.
                if self.own(&inner).symlink_metadata().is_ok() { Ok(()) } else { self.make_empty(&inner, made) }
            }
            Ok(_) => self.make_empty(path, made),
            Err(_) => Ok(()),
        }
    }

    fn make_empty(&self, path: &Path, made: &mut Vec<PathBuf>) -> io::Result<()> {
        File::create_new(self.own(path)).map(|_| made.push(self.own(path)))
    }

    pub fn remove(&mut self, path: PathBuf) {
        if !self.is_real(&path) && self.users(&path).is_ok() {
            self.removed.insert(path);
        }
    }
}

/// A script may choose another place if it has no right to one. A read-only mount is no obstacle, as under an overlay.
pub fn ensure_writable(location: &Path) -> io::Result<()> {
    if access(location, Access::WRITE_OK) == Err(Errno::ACCESS) { Err(Errno::ACCESS.into()) } else { Ok(()) }
}

/// As `Path` would not say.
pub fn names_folder(name: &Path) -> bool {
    ["/", "/."].iter().any(|end| name.as_os_str().as_bytes().ends_with(end.as_bytes()))
}

/// Whether a link stands for an open file that has no name, or that the script could write to anyway, as to its output.
fn is_handle(link: &Entry, target: &Path) -> bool {
    link.location.starts_with("/proc")
        && (link.about.mode() & 0o222 == 0o200 || target.is_relative() || !target.exists())
}
