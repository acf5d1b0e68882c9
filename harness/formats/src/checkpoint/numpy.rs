//! NumPy's `.npy`, which is a header and one array, and `.npz`, which is a zip archive of those.

use npyz::{DType, NpyHeader, TypeChar};

use super::{
    Contents, Extra, Format, Kind, Result, bad_tensor, nelement, require_length, window::Window, zip::Archive,
};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// More than the header of any array of numbers takes.
const START: u64 = 4096;

pub(super) fn read_array(file: Window) -> Result<Contents> {
    let mut contents = Contents::new(Format::Numpy);
    add(&mut contents, "", &file.peek(START)?, file.length)?;
    Ok(contents)
}

pub(super) fn read_archive(mut archive: Archive) -> Result<Contents> {
    let mut contents = Contents::new(Format::Numpy);
    for path in std::mem::take(&mut archive.arrays) {
        let record = archive.claim(&path)?;
        let start = archive.start(record, START)?;
        add(&mut contents, &path.strip_suffix(".npy").unwrap_or(&path).replace('/', "."), &start, record.size())?;
    }
    Ok(contents)
}

/// `start` is the first bytes of a `.npy` file that has `length` in all.
fn add(contents: &mut Contents, name: &str, start: &[u8], length: u64) -> Result<()> {
    let data_start = match *start.strip_prefix(MAGIC).ok_or_else(|| bad_tensor(name, "is no NumPy array"))? {
        [1, _, a, b, ..] => 10 + u64::from(u16::from_le_bytes([a, b])),
        [_, _, a, b, c, d, ..] => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => 12,
    };
    require_length(length, data_start)?;
    contents.budget.read(data_start)?;
    contents.extras.add(Extra::Metadata, "", data_start);
    let header = start.get(..data_start as usize).map(|header| parse(name, header)).transpose()?.flatten();
    let Some((dtype, size, shape)) = header else {
        contents.extras.add(Extra::Numpy, name, length - data_start);
        return Ok(());
    };
    let nbytes = nelement(name, &shape)?.saturating_mul(size);
    require_length(length, data_start.saturating_add(nbytes))?;
    // `np.save` may have been called again on the same file.
    contents.extras.add(Extra::Numpy, "", length - data_start - nbytes);
    let kind = Kind::of(&dtype);
    contents.add_whole(name.into(), dtype, kind, shape, nbytes).map(drop)
}

/// The dtype, the bytes of an element and the shape, unless the array holds something other than numbers.
fn parse(name: &str, header: &[u8]) -> Result<Option<(String, u64, Vec<u64>)>> {
    // Only a record's fields need more brackets, and npyz takes exponential time over nested ones.
    let text = String::from_utf8_lossy(header.get(10..).unwrap_or_default());
    if text.matches(['(', '[', '{']).count() > 4 {
        return Ok(None);
    }
    // Nor does it check the shape's product.
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    nelement(name, &Vec::from_iter(numbers.filter(|&number| number > 0)))?;
    let header =
        NpyHeader::from_reader(header).map_err(|_| bad_tensor(name, "has a header that NumPy would not write"))?;
    let DType::Plain(element) = header.dtype() else { return Ok(None) };
    let (size, bits) = (element.size_field(), element.size_field().saturating_mul(8));
    let dtype = match element.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        TypeChar::Complex => format!("complex{bits}"),
        // NumPy saves bfloat16 and the other dtypes that libraries add as bare bytes.
        TypeChar::RawData => format!("void{bits}"),
        _ => return Ok(None),
    };
    Ok(Some((dtype, size, header.shape().into())))
}
