//! Gives each launch all of memspec's standard input.
//!
//! A pipe may never end, and may be meant for the next command of a shell's loop. So it is only peeked at, and a part is
//! taken from it only when a script has read that part and wants more.

use std::{
    fs::File,
    io::{self, PipeWriter, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::{FileType, fstat, tell},
    io::retry_on_intr,
    net::{RecvFlags, recv},
    pipe::{SpliceFlags, fcntl_setpipe_size, tee},
};

/// A pipe that holds no more than this has room only when it is empty.
const PAGE: usize = 4096;

static SPOOL: Mutex<Option<Arc<Spool>>> = Mutex::new(None);

/// All that has been seen of the input.
struct Spool {
    file: File,
    /// How many of its last bytes are still in the input too.
    peeked: Mutex<usize>,
}

pub fn open() -> io::Result<Stdio> {
    match FileType::from_raw_mode(fstat(io::stdin())?.st_mode) {
        FileType::RegularFile => {
            let mut file = File::open("/dev/stdin")?;
            file.seek(SeekFrom::Start(tell(io::stdin())?))?;
            Ok(file.into())
        }
        FileType::Fifo | FileType::Socket => {
            let ((reader, writer), spool) = (io::pipe()?, Spool::shared()?);
            fcntl_setpipe_size(&writer, PAGE)?;
            thread::spawn(move || spool.feed(writer));
            Ok(reader.into())
        }
        // Outside a terminal's own process group, reading from it would suspend the script.
        _ => Ok(Stdio::null()),
    }
}

impl Spool {
    fn shared() -> io::Result<Arc<Self>> {
        match &mut *SPOOL.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(spool) => Ok(spool.clone()),
            none => Ok(none.insert(Arc::new(Self { file: tempfile::tempfile()?, peeked: Mutex::new(0) })).clone()),
        }
    }

    /// Until the input or the script ends.
    fn feed(&self, mut script: PipeWriter) -> io::Result<()> {
        let (mut page, mut given) = ([0; PAGE], 0);
        loop {
            let mut room = [PollFd::new(&script, PollFlags::OUT)];
            retry_on_intr(|| poll(&mut room, None))?;
            let has_gone = room[0].revents().contains(PollFlags::ERR);
            if has_gone || (self.file.metadata()?.len() == given && !self.grow(given)?) {
                return Ok(());
            }
            let length = self.file.read_at(&mut page, given)?;
            script.write_all(&page[..length])?;
            given += length as u64;
        }
    }

    /// Waits until it is longer than `length`, unless the input ends first.
    fn grow(&self, length: u64) -> io::Result<bool> {
        let mut peeked = self.peeked.lock().unwrap_or_else(PoisonError::into_inner);
        if self.file.metadata()?.len() == length {
            let (mut page, input) = ([0; PAGE], io::stdin());
            retry_on_intr(|| rustix::io::read(&input, &mut page[..*peeked]))?;
            *peeked = 0;
            *peeked = peek(&mut page)?;
            self.file.write_all_at(&page[..*peeked], length)?;
        }
        Ok(self.file.metadata()?.len() > length)
    }
}

/// Waits for the next bytes of the input, and leaves them there.
fn peek(page: &mut [u8; PAGE]) -> io::Result<usize> {
    let input = io::stdin();
    retry_on_intr(|| poll(&mut [PollFd::new(&input, PollFlags::IN)], None))?;
    if FileType::from_raw_mode(fstat(&input)?.st_mode) == FileType::Socket {
        return Ok(recv(&input, page, RecvFlags::PEEK)?.0);
    }
    let (mut reader, writer) = io::pipe()?;
    let length = retry_on_intr(|| tee(&input, &writer, PAGE, SpliceFlags::empty()))?;
    reader.read_exact(&mut page[..length]).map(|()| length)
}
