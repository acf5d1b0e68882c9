//! A choice among a job's ranks.

use std::{ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Serialize};

/// `all`, or a list such as `0, 5, 8-15`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ranks {
    text: String,
    spans: Vec<RangeInclusive<u64>>,
}

impl Ranks {
    pub fn contains(&self, rank: u64) -> bool {
        self.spans.iter().any(|span| span.contains(&rank))
    }
}

impl FromStr for Ranks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|span| !span.is_empty())
        };
        let spans = if text.trim() == "all" { Some(vec![0..=u64::MAX]) } else { text.split(',').map(span).collect() };
        let spans = spans.ok_or_else(|| format!("`{text}` is neither `all` nor a list of ranks such as 0,5,8-15"))?;
        Ok(Self { text: text.into(), spans })
    }
}

impl TryFrom<String> for Ranks {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Ranks> for String {
    fn from(ranks: Ranks) -> Self {
        ranks.text
    }
}
