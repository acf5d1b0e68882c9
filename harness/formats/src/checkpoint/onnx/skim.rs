//! A file as the buffer that prost decodes, so that what it steps over is never read.

use prost::{Message, bytes::Buf};

use super::super::{Error, MAX_HEADER_BYTES, Result, require_length, window::Window};

const CHUNK: u64 = 4096;
/// Each field takes two or three steps. This bounds the memory of a file that holds nothing but empty messages.
const MAX_STEPS: u64 = 8_000_000;

pub(super) fn decode<M: Message + Default>(file: Window) -> Result<M> {
    let mut skim = Skim { file, chunk: Vec::new(), at: 0, read: 0, steps: 0, error: None };
    skim.advance(0);
    let message = M::decode(&mut skim);
    let blame = |_| Error::Corrupt("this ONNX model is cut short or damaged".into());
    skim.error.map_or_else(|| message.map_err(blame), Err)
}

struct Skim<'a> {
    file: Window<'a>,
    /// The bytes from `at` on are those at the file's position.
    chunk: Vec<u8>,
    at: usize,
    read: u64,
    steps: u64,
    error: Option<Error>,
}

impl Skim<'_> {
    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        if self.read > MAX_HEADER_BYTES || self.steps > MAX_STEPS {
            return Err(Error::HeaderTooLarge);
        }
        let chunk = self.file.peek(CHUNK)?;
        require_length(self.file.position + chunk.len() as u64, self.file.position + self.chunk_length())?;
        Ok(chunk)
    }

    fn chunk_length(&self) -> u64 {
        CHUNK.min(self.remaining() as u64)
    }
}

impl Buf for Skim<'_> {
    fn remaining(&self) -> usize {
        self.file.length.saturating_sub(self.file.position) as usize
    }

    fn chunk(&self) -> &[u8] {
        &self.chunk[self.at..]
    }

    fn advance(&mut self, count: usize) {
        (self.file.position, self.at, self.steps) =
            (self.file.position + count as u64, self.at + count, self.steps + 1);
        if self.at >= self.chunk.len() {
            self.read += self.chunk.len() as u64;
            // A buffer cannot fail, but zeros are no field, so they end the decoding.
            self.chunk = self.next_chunk().unwrap_or_else(|error| {
                self.error.get_or_insert(error);
                vec![0; self.chunk_length() as usize]
            });
            self.at = 0;
        }
    }
}
