//! Numbers as people write and read them.

/// Reads `4000000`, `4_000_000`, `4e6`, `4 MB` or `3.5MiB`. The error says what is wrong with anything else.
pub fn parse_integer(text: &str) -> Result<i128, String> {
    let text = text.trim();
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let number = magnitude.trim_end_matches(char::is_alphabetic);
    let (digits, unit) = (number.trim().replace('_', ""), &magnitude[number.len()..]);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return Err(format!("`{text}` is not a number"));
    }
    if digits.contains(',') || (digits.starts_with('0') && digits[1..].starts_with(|c: char| c.is_ascii_digit())) {
        return Err(format!("`{text}` is not a number; {GROUPING_HINT}"));
    }
    let in_bytes = unit.is_empty() || unit.eq_ignore_ascii_case("b");
    let value = match (digits.parse::<i128>(), digits.parse::<f64>()) {
        (Ok(value), _) if in_bytes => value,
        (_, Ok(value)) if in_bytes => whole(value).ok_or_else(|| format!("`{text}` is not an exact whole number"))?,
        _ if unit.len() == 1 && "KMGTP".contains(&unit.to_uppercase()) => {
            let (decimal, binary) =
                (format!("{digits}{}B", unit.to_uppercase()), format!("{digits}{}iB", unit.to_uppercase()));
            return Err(format!("`{text}` is ambiguous; write {decimal} or {binary}"));
        }
        _ => match parse_size::parse_size(magnitude) {
            Ok(bytes) => bytes.into(),
            Err(parse_size::Error::PosOverflow) => return Err(format!("`{text}` is too large")),
            Err(_) => return Err(format!("`{text}` is not a number or a size such as 512B, 4 MB or 1.5GiB")),
        },
    };
    Ok(sign * value)
}

pub const GROUPING_HINT: &str = "group digits with underscores, as in 4_000_000, and not with commas";

/// The integer that a float was written for, if there is one.
pub fn whole(value: f64) -> Option<i128> {
    // Printing gives the shortest digits that read back the same, so 1e23 stays a power of ten.
    value.to_string().parse().ok()
}

/// `4,000,256`.
pub fn grouped(value: impl Into<i128>) -> String {
    let value = value.into();
    let digits = value.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if value < 0 { "-" } else { "" }, groups.join(","))
}

/// `+256` or `-1,024`.
pub fn signed(value: i128) -> String {
    format!("{}{}", if value > 0 { "+" } else { "" }, grouped(value))
}

/// `512 B`, `20 MiB` or `3.81 MiB`.
pub fn human(bytes: u64) -> String {
    let power = bytes.max(1).ilog2() / 10;
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    let scale = 1u64 << (10 * power);
    if bytes.is_multiple_of(scale) {
        format!("{} {unit}", bytes / scale)
    } else {
        format!("{:.2} {unit}", bytes as f64 / scale as f64)
    }
}

/// The change from one size to another, as `+229 MiB`.
pub fn signed_human(before: u64, after: u64) -> String {
    format!("{}{}", if after < before { "-" } else { "+" }, human(before.abs_diff(after)))
}

/// `20,971,520 (20 MiB)`.
pub fn exact(bytes: u64) -> String {
    format!("{} ({})", grouped(bytes), human(bytes))
}
