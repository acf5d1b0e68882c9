//! Helpers for messages.

use std::borrow::Cow;

/// "unknown key `shap`; did you mean `shape`?", or the valid words where none is near.
pub fn unknown<S: AsRef<str>>(what: &str, word: &str, valid: impl IntoIterator<Item = S>) -> String {
    const MAX_LISTED: usize = 16;
    let valid: Vec<_> = valid.into_iter().collect();
    let valid: Vec<_> = valid.iter().map(AsRef::as_ref).collect();
    let word = shortened(word, 80);
    let likeness = |other: &str| {
        let (a, b) = (word.to_lowercase(), shortened(other, 80).to_lowercase());
        strsim::jaro_winkler(&a, &b) + strsim::normalized_damerau_levenshtein(&a, &b)
    };
    let nearest = valid.iter().rev().map(|&other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = match nearest {
        None => String::new(),
        // Among so few words the nearest may be the opposite, as `cpu` is to `gpu`.
        Some(_) if valid.len() == 2 => format!("; expected `{}` or `{}`", valid[0], valid[1]),
        Some((likeness, nearest)) if likeness > 1.1 => format!("; did you mean `{nearest}`?"),
        Some((_, nearest)) if valid.len() > MAX_LISTED => format!("; the nearest is `{nearest}`"),
        Some(_) => format!("; expected one of: {}", valid.join(", ")),
    };
    format!("unknown {what} `{word}`{advice}")
}

/// At most `limit` characters, with an ellipsis where the text was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Users' text on one line, with nothing in it that XML forbids or that a terminal would act on, nor GitHub's runner,
/// which takes `##[` anywhere in a log for a command.
pub fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let escaped = text.chars().flat_map(|c| if is_unfit(c) { c.escape_default().collect() } else { vec![c] });
    escaped.collect::<String>().replace("##[", "##\\[")
}

/// `1 case` or `2 cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", crate::units::grouped(count as u64), if count == 1 { "" } else { "s" })
}

/// `1-6, 8`, of rising numbers.
pub fn ranges(numbers: &[u64]) -> String {
    let runs = numbers.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

/// Long [`ranges`] as `1-6, 9-14, …, 505-510 (384 in all)`.
pub fn abridged(ranges: &str) -> String {
    let spans: Vec<_> = ranges.split(", ").collect();
    let [first, second, _, _, .., last] = spans[..] else { return ranges.into() };
    let length = |span: &&str| {
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    let count = spans.iter().filter_map(length).fold(0, u64::saturating_add);
    format!("{first}, {second}, …, {last} ({} in all)", crate::units::grouped(count))
}

/// Each line once, in the order in which they first come.
pub fn distinct<'a>(lines: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    lines.filter(|line| seen.insert(*line)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ranges_are_abridged_and_counted() {
        let inner = Vec::from_iter((0..512).filter(|rank| !matches!(rank % 8, 0 | 7)));
        assert_eq!(abridged(&ranges(&inner)), "1-6, 9-14, …, 505-510 (384 in all)");
        assert_eq!(abridged("0, 8, 16, 24, 32"), "0, 8, …, 32 (5 in all)");
        assert_eq!(abridged("0, 8, 16-20, 24"), "0, 8, 16-20, 24");
    }
}
