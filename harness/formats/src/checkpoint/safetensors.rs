//! safetensors: the length of a JSON header, the header, and the tensors end to end.
//!
//! The header gives each tensor's bytes, so a dtype that is newer than this reader is no obstacle.

use std::{collections::BTreeMap, io::Read};

use serde::Deserialize;

use super::{
    Contents, Error, Extra, Format, Kind, MAX_HEADER_BYTES, MAX_TENSORS, Result, bad_tensor, bitsandbytes,
    budget::Budget,
    json::{self, Fields},
    nelement, require_length,
    window::Window,
};

/// The format's name, PyTorch's, and the bits of an element.
const DTYPES: [(&str, &str, u8); 22] = [
    ("BOOL", "bool", 8),
    ("U8", "uint8", 8),
    ("I8", "int8", 8),
    ("U16", "uint16", 16),
    ("I16", "int16", 16),
    ("U32", "uint32", 32),
    ("I32", "int32", 32),
    ("U64", "uint64", 64),
    ("I64", "int64", 64),
    ("F16", "float16", 16),
    ("BF16", "bfloat16", 16),
    ("F32", "float32", 32),
    ("F64", "float64", 64),
    ("C64", "complex64", 64),
    ("F8_E4M3", "float8_e4m3fn", 8),
    ("F8_E4M3FNUZ", "float8_e4m3fnuz", 8),
    ("F8_E5M2", "float8_e5m2", 8),
    ("F8_E5M2FNUZ", "float8_e5m2fnuz", 8),
    ("F8_E8M0", "float8_e8m0fnu", 8),
    // The shape counts single numbers, for which PyTorch has no dtype.
    ("F4", "F4", 4),
    ("F6_E2M3", "F6_E2M3", 6),
    ("F6_E3M2", "F6_E3M2", 6),
];

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

pub(super) fn read(mut file: Window) -> Result<Contents> {
    let (length, mut prefix) = (file.length, [0; 8]);
    file.read_exact(&mut prefix)?;
    let header_length = u64::from_le_bytes(prefix);
    let data_start = header_length.saturating_add(8);
    require_length(length, data_start)?;
    if header_length > MAX_HEADER_BYTES {
        return Err(Error::HeaderTooLarge);
    }
    let mut header = vec![0; header_length as usize];
    file.read_exact(&mut header)?;
    let entries = entries(&header)?;
    drop(header);

    let (mut contents, mut starts, mut end) = (Contents::new(Format::Safetensors), Vec::new(), 0);
    contents.tensors.reserve_exact(entries.len());
    contents.extras.add(Extra::Metadata, "", data_start);
    for (name, Entry { dtype, shape, data_offsets }) in entries {
        if data_offsets.0 != end || data_offsets.1 < end {
            let (from, to) = data_offsets;
            return Err(bad_tensor(&name, format!("lies from byte {from} to {to}, but should start at {end}")));
        }
        let nbytes = data_offsets.1 - end;
        starts.push(end);
        end = data_offsets.1;
        let (dtype, kind) = match DTYPES.iter().find(|known| known.0 == dtype) {
            Some(&(_, _, bits))
                if u128::from(nelement(&name, &shape)?) * u128::from(bits) != 8 * u128::from(nbytes) =>
            {
                return Err(bad_tensor(&name, format!("has {nbytes} bytes, which do not fit its shape and dtype")));
            }
            Some(&(_, torch, _)) => (torch.into(), Kind::of(torch)),
            None => (dtype, Kind::Other),
        };
        contents.add_whole(name, dtype, kind, shape, nbytes)?;
    }
    require_length(length, data_start.saturating_add(end))?;
    bitsandbytes::read_states(&mut contents, 0, |storage| Some(file.part(data_start + starts[storage]..length)));
    match length - data_start - end {
        0 => Ok(contents),
        extra => Err(Error::Corrupt(format!("{extra} bytes at its end belong to no tensor"))),
    }
}

/// In the order of their data.
fn entries(header: &[u8]) -> Result<Vec<(String, Entry)>> {
    let Fields(fields) = serde_json::from_slice(header)
        .map_err(|error| Error::Corrupt(format!("the safetensors header is not valid: {error}")))?;
    let mut fields = BTreeMap::from_iter(fields);
    fields.remove("__metadata__");
    if fields.len() > MAX_TENSORS {
        return Err(Error::TooManyTensors);
    }
    let (mut entries, mut budget) = (Vec::with_capacity(fields.len()), Budget::default());
    for (name, text) in fields {
        let entry: Entry = json::entry(&name, text)?;
        budget.list(&name, entry.shape.len())?;
        entries.push((name, entry));
    }
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    Ok(entries)
}
