//! Tells a file's format from its first bytes, or says what it is instead.

use super::{Format, numpy};
use crate::pickle;

/// Enough to reach a tar archive's mark.
pub(super) const LENGTH: u64 = 262;

/// The number that the older torch.save pickles first, as protocols 2 to 5 write it and as 0 and 1 do.
const TORCH_MAGIC: [&[u8]; 2] = [b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", b"L119547037146038801333356L"];

pub(super) fn format(start: &[u8]) -> Result<Format, &'static str> {
    match start {
        // This goes first because the header's length can look like any other mark.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(Format::Safetensors),
        [b'G', b'G', b'U', b'F', ..] => Ok(Format::Gguf),
        [b'P', b'K', 3, 4, ..] => Ok(Format::TorchZip),
        _ if start.starts_with(numpy::MAGIC) => Ok(Format::Numpy),
        // ONNX has no mark. It starts with its version, and then one of its other first fields.
        [0x08, 1..0x40, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => Ok(Format::Onnx),
        // Before the number may come a protocol, or a protocol and a frame.
        _ if [0, 2, 11].iter().any(|&at| TORCH_MAGIC.iter().any(|magic| has(start, at, magic))) => {
            Ok(Format::TorchLegacy)
        }
        _ if is_pickle(start) => Ok(Format::Pickle),
        _ => Err(foreign(start)),
    }
}

pub(super) fn is_pickle(start: &[u8]) -> bool {
    let is_sound = || !matches!(pickle::read(start), Err(pickle::Error::Corrupt { .. }));
    match start {
        [0x80, 2..=5, ..] => true,
        // Protocols 0 and 1 have no mark. They open a container, or name a module.
        [b'(' | b'}' | b']', ..] => is_sound(),
        [b'c', module @ ..] => {
            module.iter().find(|byte| !byte.is_ascii_alphanumeric() && !b"._".contains(byte)) == Some(&b'\n')
                && is_sound()
        }
        _ => false,
    }
}

fn has(start: &[u8], at: usize, mark: &[u8]) -> bool {
    start.get(at..).is_some_and(|rest| rest.starts_with(mark))
}

pub(super) fn foreign(start: &[u8]) -> &'static str {
    let begins = |marks: &[&[u8]]| marks.iter().any(|mark| start.trim_ascii_start().starts_with(mark));
    match start {
        [] => "the file is empty",
        _ if start.len() < 16 => "the file is cut short within its first 16 bytes, or of another kind",
        _ if begins(&[b"version https://git-lfs", b"version https://hawser"]) => {
            "this is a Git LFS pointer; `git lfs pull` fetches the file that it stands for"
        }
        _ if begins(&[b"<!", b"<html", b"<HTML", b"<?xml"]) => "this is a web page, as a failed download leaves",
        _ if begins(&[b"{\"", b"{\n", b"{\r", b"{ "]) => "this is JSON, and its name is not that of a shards' index",
        _ if has(start, 257, b"ustar") => {
            "this is a tar archive; unpack it or, if PyTorch 0.1 wrote it, load it and save it again"
        }
        _ if begins(&[b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"]) => "this is compressed; unpack it first",
        _ if begins(&[b"\x89HDF"]) => "this is HDF5, which is not read; save the weights as safetensors",
        _ if begins(&[b"lmgg", b"fmgg", b"tjgg"]) => "this is GGML, the format before GGUF; convert it first",
        _ if start.iter().all(|&byte| byte == 0) => "it starts with zeros, as an unfinished download may",
        _ => "it starts like none of PyTorch's formats, safetensors, GGUF, ONNX and NumPy's",
    }
}
