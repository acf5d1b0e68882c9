//! PyTorch's zip archives, which keep their records in one folder, and NumPy's, which hold only arrays.

use std::{
    collections::HashMap,
    io::{self, Read},
};

use flate2::{CrcReader, read::DeflateDecoder};
use rawzip::{CompressionMethod, ErrorKind, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};

use super::{
    Error, Extra, Extras, MAX_HEADER_BYTES, MAX_TENSORS, Result,
    budget::{Budget, Skimmed},
    window::Window,
};

const MAGIC: &[u8] = b"PK\x03\x04";
/// A smaller record, such as a version, is counted with the headers.
const LEAST_RECORD: u64 = 1 << 10;

pub(super) struct Archive<'a> {
    zip: ZipArchive<Window<'a>>,
    /// By their paths from the folder.
    records: HashMap<String, Record>,
    /// The paths in order, if this is one of NumPy's.
    pub arrays: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    crc: u32,
    is_claimed: bool,
}

impl Record {
    pub fn size(&self) -> u64 {
        self.place.uncompressed_size_hint()
    }
}

impl<'a> Archive<'a> {
    pub fn open(file: Window<'a>) -> Result<Self> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let zip = ZipLocator::new().locate_in_reader(file, &mut buffer, file.length).map_err(|(_, error)| error)?;
        let (mut records, mut entries) = (Vec::new(), zip.entries(&mut buffer));
        while let Some(entry) = entries.next_entry()? {
            let (place, method, crc) = (entry.wayfinder(), entry.compression_method(), entry.crc32());
            let path = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
            records.push((path, Record { place, method, crc, is_claimed: false }));
            if records.len() > 2 * MAX_TENSORS {
                return Err(Error::TooManyTensors);
            }
        }
        let mut arrays = Vec::new();
        if records.iter().all(|(path, _)| path.ends_with(".npy")) {
            arrays.extend(records.iter().map(|(path, _)| path.clone()));
        } else {
            records.iter_mut().for_each(|(path, _)| drop(path.drain(..path.find('/').map_or(0, |slash| slash + 1))));
        }
        Ok(Self { zip, records: records.into_iter().collect(), arrays })
    }

    pub fn has(&self, name: &str) -> bool {
        self.records.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.records.keys().map(String::as_str)
    }

    pub fn directory_bytes(&self) -> u64 {
        self.zip.end_offset().saturating_sub(self.zip.directory_offset())
    }

    /// A record whose bytes the caller will account for.
    pub fn claim(&mut self, name: &str) -> Result<Record> {
        let record = self.records.get_mut(name);
        let record = record.ok_or_else(|| Error::Corrupt(format!("the record `{name:.200}` is missing")))?;
        record.is_claimed = true;
        Ok(*record)
    }

    /// Accounts for the records that nobody claimed.
    pub fn close(self, extras: &mut Extras) {
        let unclaimed = self.records.iter().filter(|(_, record)| !record.is_claimed);
        let mut rest = Vec::from_iter(unclaimed.map(|(name, record)| (name, record.place.compressed_size_hint())));
        rest.sort_unstable();
        for (name, nbytes) in rest {
            let (kind, name) = if nbytes < LEAST_RECORD { (Extra::Metadata, "") } else { (Extra::Records, &**name) };
            extras.add(kind, name, nbytes);
        }
    }

    /// The record where it lies, unless it is compressed.
    pub fn window(&self, record: Record) -> Result<Option<Window<'a>>> {
        (record.method == CompressionMethod::STORE).then(|| self.raw(record)).transpose()
    }

    pub fn bytes(&self, record: Record, budget: &mut Budget) -> Result<Vec<u8>> {
        budget.read(record.size())?;
        let mut bytes = Vec::new();
        self.checked(record, |reader| Ok(reader.read_to_end(&mut bytes)?))?;
        Ok(bytes)
    }

    /// The first bytes of a record, up to `count`.
    pub fn start(&self, record: Record, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.unpacked(record)?.take(count).read_to_end(&mut bytes).map_err(blame)?;
        Ok(bytes)
    }

    pub fn skim(&self, record: Record, budget: &mut Budget) -> Result<Skimmed> {
        if record.size() <= MAX_HEADER_BYTES {
            let discard =
                |reader: &mut &mut dyn Read, count| io::copy(&mut reader.take(count), &mut io::sink()).map(drop);
            return self.checked(record, |mut reader| budget.skim(&mut reader, discard));
        }
        // Only arrays can make up so much, and they are stepped over, which leaves no checksum to compare.
        budget.skim(&mut self.window(record)?.ok_or(Error::HeaderTooLarge)?, Window::skip)
    }

    fn raw(&self, record: Record) -> Result<Window<'a>> {
        let (start, end) = self.zip.get_entry(record.place)?.compressed_data_range();
        Ok(self.zip.get_ref().part(start..end))
    }

    fn unpacked(&self, record: Record) -> Result<Box<dyn Read + 'a>> {
        match record.method {
            CompressionMethod::STORE => Ok(Box::new(self.raw(record)?)),
            CompressionMethod::DEFLATE => Ok(Box::new(DeflateDecoder::new(self.raw(record)?))),
            _ => Err(Error::Foreign("this zip archive is compressed in a way that PyTorch cannot read")),
        }
    }

    /// A checksum that does not match explains whatever else went wrong.
    fn checked<T>(&self, record: Record, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut reader = CrcReader::new(self.unpacked(record)?.take(record.size()));
        let outcome = match read(&mut reader) {
            Err(Error::Io(error)) => return Err(blame(error)),
            outcome => outcome,
        };
        io::copy(&mut reader, &mut io::sink()).map_err(blame)?;
        // PyTorch can be told to write no checksums.
        if record.crc != 0 && record.crc != reader.crc().sum() {
            return Err(Error::Corrupt("a record does not match its checksum".into()));
        }
        outcome
    }
}

/// A `.distcp` file is many archives end to end. The last record of each tells how far back it starts.
pub(super) fn split(file: Window) -> Result<Vec<Window>> {
    let (mut archives, mut end) = (Vec::new(), file.length);
    while let Some(start) = start_of_last(file.part(0..end))?.filter(|&start| start > 0) {
        archives.push(file.part(start..end));
        end = start;
        if archives.len() > MAX_TENSORS {
            return Err(Error::TooManyTensors);
        }
    }
    archives.push(file.part(0..end));
    archives.reverse();
    Ok(archives)
}

fn start_of_last(file: Window) -> io::Result<Option<u64>> {
    // The last records are zip64's end of the directory, if there is one, with its locator, and the older end.
    const ZIP64: u64 = 56 + 20;
    const END: u64 = 22;
    let tail = file.part(file.length.saturating_sub(ZIP64 + END)..file.length).peek(ZIP64 + END)?;
    let Some((zip64, end)) = tail.split_at_checked(ZIP64 as usize) else { return Ok(None) };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    let length = match end {
        _ if zip64[56..].starts_with(b"PK\x06\x07") => number(&zip64[64..72]).saturating_add(ZIP64 + END),
        [b'P', b'K', 5, 6, ..] if end.len() as u64 == END => number(&end[12..16]) + number(&end[16..20]) + END,
        _ => return Ok(None),
    };
    let Some(start) = file.length.checked_sub(length).filter(|&start| start > 0) else { return Ok(None) };
    Ok((file.part(start..file.length).peek(MAGIC.len() as u64)? == MAGIC).then_some(start))
}

impl From<rawzip::Error> for Error {
    fn from(error: rawzip::Error) -> Self {
        match error.into_kind() {
            ErrorKind::IO(error) => blame(error),
            ErrorKind::MissingEndOfCentralDirectory => Self::Zip("it has no directory at its end".into()),
            other => Self::Zip(other.to_string()),
        }
    }
}

/// Tells a fault of the archive, such as a wild offset or bad compressed data, from one of the disk or the network.
fn blame(error: io::Error) -> Error {
    use io::ErrorKind::*;
    match error.kind() {
        UnexpectedEof | InvalidInput | InvalidData => Error::Zip(error.to_string()),
        _ => Error::Io(error),
    }
}
