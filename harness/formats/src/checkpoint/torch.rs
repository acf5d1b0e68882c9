//! The two containers of torch.save. Each has a pickle of the saved object, and the storages outside it.

use std::{
    collections::HashMap,
    io::{self, Read, Seek, SeekFrom},
};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ErrorKind, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder};

use super::{Contents, Error, Format, MAX_HEADER_BYTES, MAX_TENSORS, Result, objects, require_length};
use crate::pickle::{self, Pickle};

/// A zip archive of one folder, in which the storages of `data.pkl` are `data/0`, `data/1` and so on.
pub(super) fn read_zip(file: &mut (impl Read + Seek)) -> Result<Contents> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_seekable(file, &mut buffer)?;
    let (mut records, mut entries) = (HashMap::new(), archive.entries(&mut buffer));
    while let Some(entry) = entries.next_entry()? {
        let (place, method) = (entry.wayfinder(), entry.compression_method());
        if let Some((_, name)) = String::from_utf8_lossy(entry.file_path().as_ref()).split_once('/') {
            records.insert(name.to_owned(), Record { place, method, crc: entry.crc32() });
        }
        if records.len() > 2 * MAX_TENSORS {
            return Err(Error::TooManyTensors);
        }
    }
    if !records.contains_key("data.pkl") {
        return Err(Error::Foreign("this is a zip archive that torch.save did not write, for it has no data.pkl"));
    }

    let mut contents = Contents::new(Format::TorchZip);
    // Only TorchScript has constants.
    for part in ["data", "constants"] {
        let Some(record) = records.get(&format!("{part}.pkl")) else { continue };
        let (pickle, _) = pickle::read(&record.read(&archive)?)?;
        for (key, nbytes) in objects::gather(&pickle, &mut contents)? {
            let name = format!("{part}/{key}");
            let problem = match records.get(&name).map(Record::size) {
                Some(size) if size >= nbytes => continue,
                Some(size) => format!("has {size} bytes and needs {nbytes}"),
                None => "is missing".into(),
            };
            return Err(Error::Corrupt(format!("the storage `{name:.200}` {problem}")));
        }
    }
    Ok(contents)
}

struct Record {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    crc: u32,
}

impl Record {
    fn size(&self) -> u64 {
        self.place.uncompressed_size_hint()
    }

    fn read(&self, archive: &ZipArchive<impl ReaderAt>) -> Result<Vec<u8>> {
        if self.size() > MAX_HEADER_BYTES {
            return Err(Error::HeaderTooLarge);
        }
        let (entry, mut bytes) = (archive.get_entry(self.place)?, Vec::new());
        let read = match self.method {
            CompressionMethod::STORE => entry.reader().take(self.size()).read_to_end(&mut bytes),
            CompressionMethod::DEFLATE => DeflateDecoder::new(entry.reader()).take(self.size()).read_to_end(&mut bytes),
            _ => return Err(Error::Foreign("this zip archive is compressed in a way that PyTorch cannot read")),
        };
        read.map_err(blame)?;
        // PyTorch can be told to write no checksums.
        if self.crc != 0 && self.crc != rawzip::crc32(&bytes) {
            return Err(Error::Corrupt("its pickle does not match its checksum".into()));
        }
        Ok(bytes)
    }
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

/// Five pickles, of which the fourth is the saved object, and then each storage after a count of 8 bytes.
pub(super) fn read_legacy(file: &mut (impl Read + Seek), length: u64) -> Result<Contents> {
    let mut next = || next_pickle(file, length);
    let (_magic, _version, _system, object, _keys) = (next()?, next()?, next()?, next()?, next()?);
    let mut contents = Contents::new(Format::TorchLegacy);
    objects::gather(&object, &mut contents)?;
    let after = |start: u64, &nbytes| start.saturating_add(8).saturating_add(nbytes);
    require_length(length, contents.storages.iter().fold(file.stream_position()?, after))?;
    Ok(contents)
}

/// A pickle does not declare its length, so ever more is read until it ends.
fn next_pickle(file: &mut (impl Read + Seek), length: u64) -> Result<Pickle> {
    let (start, mut bytes, mut wanted) = (file.stream_position()?, Vec::new(), 1 << 14);
    loop {
        file.take(wanted - bytes.len() as u64).read_to_end(&mut bytes)?;
        match pickle::read(&bytes) {
            Ok((pickle, used)) => {
                file.seek(SeekFrom::Start(start + used as u64))?;
                return Ok(pickle);
            }
            Err(pickle::Error::Truncated { needed }) => {
                // A file that has shrunk since it was opened ends where the reading did.
                let length = if (bytes.len() as u64) < wanted { start + bytes.len() as u64 } else { length };
                require_length(length, start.saturating_add(needed))?;
                if needed > MAX_HEADER_BYTES {
                    return Err(Error::HeaderTooLarge);
                }
                wanted = (4 * wanted).clamp(needed, MAX_HEADER_BYTES);
            }
            Err(error) => return Err(error.into()),
        }
    }
}
