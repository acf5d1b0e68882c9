//! The literals of protocol 0, which writes numbers and strings as lines of text.

/// Python refuses longer integers too, because converting them takes quadratic time.
const MAX_DIGITS: usize = 4300;

/// A decimal integer of any size, in two's complement with the least significant byte first.
pub(super) fn integer(line: &[u8]) -> Option<Vec<u8>> {
    let line = line.strip_suffix(b"L").unwrap_or(line);
    let (sign, digits) = line.strip_prefix(b"-").map_or((1, line), |digits| (-1, digits));
    if digits.is_empty() || digits.len() > MAX_DIGITS {
        return None;
    }
    // A digit takes less than half a byte, so the sign always has room.
    let mut bytes = vec![0u8; digits.len() / 2 + 1];
    for &digit in digits {
        let mut carry = sign * char::from(digit).to_digit(10)? as i32;
        for byte in &mut bytes {
            carry += i32::from(*byte) * 10;
            *byte = carry as u8;
            carry >>= 8;
        }
    }
    Some(bytes)
}

/// Python's `raw-unicode-escape`: Latin-1, with `\uXXXX` and `\UXXXXXXXX`.
pub(super) fn unicode(mut line: &[u8]) -> Option<String> {
    let mut text = String::new();
    loop {
        let (code, rest) = match line {
            [] => return Some(text),
            [b'\\', b'u', rest @ ..] => hex(rest, 4)?,
            [b'\\', b'U', rest @ ..] => hex(rest, 8)?,
            [b'\\', b'\\', rest @ ..] => {
                text.push('\\');
                (b'\\'.into(), rest)
            }
            [byte, rest @ ..] => ((*byte).into(), rest),
        };
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        line = rest;
    }
}

/// The `repr` of a Python 2 `str`.
pub(super) fn quoted(line: &[u8]) -> Option<Vec<u8>> {
    let ([b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"']) = line else { return None };
    let (mut line, mut bytes) = (inside, Vec::new());
    loop {
        let (byte, rest) = match line {
            [] => return Some(bytes),
            [b'\\', b'x', rest @ ..] => hex(rest, 2).map(|(code, rest)| (code as u8, rest))?,
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte @ (b'\\' | b'\'' | b'"'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        line = rest;
    }
}

fn hex(bytes: &[u8], count: usize) -> Option<(u32, &[u8])> {
    let (digits, rest) = bytes.split_at_checked(count)?;
    Some((u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, rest))
}
