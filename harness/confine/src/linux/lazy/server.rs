//! The file system of placeholders. It is one folder, in which each is named by its node's number.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{File, FileTimes, Permissions},
    io,
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, SystemTime},
};

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenFlags, ReplyAttr, ReplyData, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyWrite, Request,
    TimeOrNow, WriteFlags,
};

use super::{hdf5, link_to};

/// The script can change a file through the overlay too, so the kernel may remember nothing about it.
const FRESH: &Duration = &Duration::ZERO;

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<Nodes>>);

/// A file's device and inode.
type Identity = (u64, u64);

#[derive(Default)]
struct Nodes {
    by_number: HashMap<u64, Node>,
    numbers: HashMap<Identity, u64>,
    made: u64,
}

struct Node {
    file: Arc<LazyFile>,
    identity: Identity,
    opens: usize,
}

/// A file under the overlay. If the script has it copied in another way, `original` follows to that copy.
struct LazyFile {
    original: File,
    copy: OnceLock<File>,
}

impl Server {
    /// The number of a new node, which lasts until it has been opened and closed.
    pub fn add(&self, original: File) -> Option<u64> {
        let (identity, mut nodes) = (identity(&original)?, self.nodes());
        nodes.made += 1;
        let (number, file) = (INodeNo::ROOT.0 + nodes.made, Arc::new(LazyFile { original, copy: OnceLock::new() }));
        nodes.by_number.insert(number, Node { file, identity, opens: 1 });
        nodes.numbers.insert(identity, number);
        Some(number)
    }

    /// The number of the file's node, if it has one, which then lasts for one more opening.
    pub fn share(&self, file: &File) -> Option<u64> {
        let mut nodes = self.nodes();
        let number = *nodes.numbers.get(&identity(file)?)?;
        nodes.by_number.get_mut(&number)?.opens += 1;
        Some(number)
    }

    pub fn let_go(&self, number: u64) {
        let mut nodes = self.nodes();
        let Some(node) = nodes.by_number.get_mut(&number) else { return };
        node.opens -= 1;
        if let Node { opens: 0, identity, .. } = *node {
            nodes.by_number.remove(&number);
            nodes.numbers.remove(&identity);
        }
    }

    fn nodes(&self) -> MutexGuard<'_, Nodes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(&self, number: INodeNo, act: impl FnOnce(&LazyFile) -> io::Result<T>) -> Result<T, Errno> {
        let file = self.nodes().by_number.get(&number.0).map(|node| node.file.clone()).ok_or(Errno::ENOENT)?;
        Ok(act(&file)?)
    }
}

fn identity(file: &File) -> Option<Identity> {
    file.metadata().ok().map(|about| (about.dev(), about.ino()))
}

impl LazyFile {
    fn current(&self) -> &File {
        self.copy.get().unwrap_or(&self.original)
    }

    /// The first call makes the overlay copy the file.
    fn writer(&self) -> io::Result<&File> {
        if let Some(copy) = self.copy.get() {
            return Ok(copy);
        }
        let copy = match File::options().read(true).write(true).open(link_to(&self.original)) {
            // The script has deleted or replaced the file, so the overlay has no name to give a copy.
            Err(error) if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => {
                tempfile::tempfile().and_then(|mut copy| io::copy(&mut &self.original, &mut copy).map(|_| copy))
            }
            opened => opened,
        }?;
        Ok(self.copy.get_or_init(|| copy))
    }

    /// Fewer bytes mean the end of the file.
    fn read(&self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; size], 0);
        while filled < size
            && let count @ 1.. = self.current().read_at(&mut bytes[filled..], offset + filled as u64)?
        {
            filled += count;
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if self.copy.get().is_none() {
            let old = self.read(offset, bytes.len())?;
            if old == bytes || hdf5::differ_only_in_mark(&old, bytes) {
                return Ok(());
            }
        }
        self.writer()?.write_all_at(bytes, offset)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        if size == self.current().metadata()?.len() { Ok(()) } else { self.writer()?.set_len(size) }
    }

    /// With the file's own inode number, which SQLite compares with that of its path.
    fn attributes(&self) -> io::Result<FileAttr> {
        let about = self.current().metadata()?;
        let modified = about.modified()?;
        Ok(FileAttr {
            ino: INodeNo(about.ino()),
            size: about.len(),
            blocks: about.blocks(),
            atime: about.accessed()?,
            mtime: modified,
            ctime: modified,
            crtime: modified,
            kind: FileType::RegularFile,
            perm: (about.mode() & 0o777) as u16,
            nlink: about.nlink() as u32,
            uid: about.uid(),
            gid: about.gid(),
            rdev: 0,
            blksize: about.blksize() as u32,
            flags: 0,
        })
    }
}

impl Filesystem for Server {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let _ = config.add_capabilities(InitFlags::FUSE_AUTO_INVAL_DATA);
        Ok(())
    }

    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let ino = INodeNo(name.to_string_lossy().parse().unwrap_or_default());
        match self.with(ino, LazyFile::attributes) {
            Ok(attributes) => reply.entry(FRESH, &FileAttr { ino, ..attributes }, Generation(0)),
            Err(error) => reply.error(error),
        }
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match self.with(node, LazyFile::attributes) {
            Ok(attributes) => reply.attr(FRESH, &attributes),
            Err(error) => reply.error(error),
        }
    }

    fn setattr(
        &self,
        request: &Request,
        node: INodeNo,
        mode: Option<u32>,
        user: Option<u32>,
        group: Option<u32>,
        size: Option<u64>,
        _accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        _: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let change = |file: &LazyFile| {
            if let Some(mode) = mode {
                file.writer()?.set_permissions(Permissions::from_mode(mode))?;
            }
            if user.or(group).is_some() {
                fchown(file.writer()?, user, group)?;
            }
            if let Some(TimeOrNow::SpecificTime(time)) = modified {
                file.writer()?.set_times(FileTimes::new().set_modified(time))?;
            }
            size.map_or(Ok(()), |size| file.resize(size))
        };
        match self.with(node, change) {
            Ok(()) => self.getattr(request, node, None, reply),
            Err(error) => reply.error(error),
        }
    }

    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        reply.opened(FileHandle(0), FopenFlags::empty());
    }

    fn read(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        match self.with(node, |file| file.read(offset, size as usize)) {
            Ok(bytes) => reply.data(&bytes),
            Err(error) => reply.error(error),
        }
    }

    fn write(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        match self.with(node, |file| file.write(offset, bytes)) {
            Ok(()) => reply.written(bytes.len() as u32),
            Err(error) => reply.error(error),
        }
    }

    fn release(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.let_go(node.0);
        reply.ok();
    }
}
