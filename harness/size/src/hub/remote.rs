//! A file on a server, read by range requests.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, ensure};
use memspec_core::units::human;
use memspec_http::{Failure, header, hub::PATIENCE, persist};
use ureq::http::StatusCode;
use url::Url;

use super::client::{Client, Found};

/// A window starts at a size that holds most headers, and grows while the file is read straight on.
const FIRST_WINDOW: u64 = 128 << 10;
const LARGEST_WINDOW: u64 = 8 << 20;
/// How far into a file to download from a server that ignores `Range`.
const MAX_WITHOUT_RANGES: u64 = 64 << 20;
const BROKE_OFF: &str = "the download broke off";

pub(crate) struct Remote {
    client: Client,
    /// The Hub's own address. Each range is resolved anew, since a redirect may be signed for one range, and expires.
    url: Url,
    version: Version,
    position: u64,
    /// The bytes that were fetched last, and where they start.
    window: Vec<u8>,
    window_start: u64,
}

/// What must stay the same from range to range, though a branch may move between them.
#[derive(Default, PartialEq)]
struct Version {
    length: u64,
    etag: Option<String>,
}

impl Remote {
    pub(super) fn open(client: Client, url: Url) -> Result<Self> {
        let mut remote =
            Self { client, url, version: Version::default(), position: 0, window: Vec::new(), window_start: 0 };
        remote.version = remote.fetch(0, FIRST_WINDOW)?;
        Ok(remote)
    }

    /// Fills the window.
    fn fetch(&mut self, start: u64, size: u64) -> Result<Version> {
        persist(PATIENCE, || self.try_fetch(start, start.saturating_add(size)))
    }

    fn try_fetch(&mut self, start: u64, end: u64) -> Result<Version, Failure> {
        let Found { reply, etag } = self.client.get(&self.url, Some(&format!("bytes={start}-{}", end - 1)))?;
        let too_far =
            || anyhow!("the server ignores range requests, and {} did not suffice", human(MAX_WITHOUT_RANGES)).into();
        let (start, end, length) = match (reply.status(), reply.body().content_length()) {
            (StatusCode::RANGE_NOT_SATISFIABLE, _) => (0, 0, Some(0)),
            (StatusCode::PARTIAL_CONTENT, _) => {
                let range = header(&reply, "Content-Range").and_then(content_range);
                let (_, last, length) = range
                    .filter(|&(first, last, length)| first == start && first <= last && last < length)
                    .context("the server sent another range than was asked for")?;
                (start, end.min(last + 1), Some(length))
            }
            // The whole file is coming: take what is needed of it, or all of it to learn its length.
            (_, Some(_)) if start >= MAX_WITHOUT_RANGES => return Err(too_far()),
            (_, Some(length)) => (0, length.min(end.max(2 * start)), Some(length)),
            (_, None) => (0, MAX_WITHOUT_RANGES, None),
        };
        self.window.clear();
        self.window_start = start;
        let body = reply.into_body().into_reader().take(end - start).read_to_end(&mut self.window);
        let received = body.map_err(|error| Failure::of_transport(error.into(), BROKE_OFF.into()))? as u64;
        match length {
            Some(_) if received < end - start => Err(Failure::Passing(anyhow!(BROKE_OFF), None)),
            None if received >= MAX_WITHOUT_RANGES => Err(too_far()),
            _ => Ok(Version { length: length.unwrap_or(received), etag }),
        }
    }

    fn window_end(&self) -> u64 {
        self.window_start + self.window.len() as u64
    }

    fn move_window(&mut self) -> Result<()> {
        let size = if self.position == self.window_end() { 4 * self.window.len() as u64 } else { 0 };
        let size = size.clamp(FIRST_WINDOW, LARGEST_WINDOW).min(self.version.length - self.position);
        ensure!(self.fetch(self.position, size)? == self.version, "the file changed while it was being read");
        Ok(())
    }
}

/// The three numbers of `bytes 0-99/1234`.
fn content_range(text: &str) -> Option<(u64, u64, u64)> {
    let (range, length) = text.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((first.parse().ok()?, last.parse().ok()?, length.parse().ok()?))
}

impl Read for Remote {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.version.length {
            return Ok(0);
        }
        if !(self.window_start..self.window_end()).contains(&self.position) {
            self.move_window().map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        let count = (&self.window[(self.position - self.window_start) as usize..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Remote {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.version.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
