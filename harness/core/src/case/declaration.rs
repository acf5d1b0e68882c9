//! What the user says of a value that the simulation cannot know.

use std::{fmt, num::NonZeroU32, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// `train.py:[if loss < best]=false`, or `train.py:12=false`: at that line, a made-up value is `false`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Declaration {
    /// The file and the line, as they were written.
    site: String,
    file: String,
    line: Line,
    /// A number or a bool.
    value: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
enum Line {
    Number(u32),
    /// `function[code]#place`. The function, and the place among its lines with that code, tell equal lines apart.
    Anchored {
        function: Option<String>,
        code: String,
        place: Option<NonZeroU32>,
    },
}

impl Line {
    fn parse(text: &str) -> Option<Self> {
        let Some((function, rest)) = text.split_once('[') else { return text.trim().parse().ok().map(Self::Number) };
        let (code, place) = rest.rsplit_once(']').filter(|(code, _)| !code.trim().is_empty())?;
        let place = if place.is_empty() { None } else { Some(place.strip_prefix('#')?.parse().ok()?) };
        let is_name = function.chars().all(|c| c.is_alphanumeric() || "_.<>".contains(c));
        let function = (!function.is_empty()).then(|| function.into());
        is_name.then(|| Self::Anchored { function, code: code.into(), place })
    }
}

impl Declaration {
    pub fn site(&self) -> String {
        self.site.clone()
    }
}

impl FromStr for Declaration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (site, value) = text.rsplit_once('=')?;
            // Both a file's name and code may have colons.
            let mut splits = site.match_indices(':').map(|(colon, _)| (&site[..colon], &site[colon + 1..]));
            let (file, line) = splits.find_map(|(file, line)| Some((file, Line::parse(line)?)))?;
            let value: Value = value.trim().to_lowercase().replace('_', "").parse().ok()?;
            let is_whole = !file.is_empty() && (value.is_number() || value.is_boolean());
            is_whole.then(|| Self { site: site.into(), file: file.into(), line, value })
        };
        parse().ok_or_else(|| {
            format!(
                "`{text}` is not FILE:[CODE]=VALUE or FILE:LINE=VALUE, with a value that is true, false or a number"
            )
        })
    }
}

impl TryFrom<String> for Declaration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.site, self.value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn code_may_hold_every_sign_of_the_form_itself() {
        let parts = |text: &str| {
            let json = json!(text.parse::<Declaration>().ok()?);
            Some(json!([json["file"], json["line"], json["value"]]))
        };
        assert_eq!(parts("a:b[1].py:12=True"), Some(json!(["a:b[1].py", 12, true])));
        let line = json!({"function": "Net.step", "code": "n = x[:3] == y['#']:4", "place": 2});
        assert_eq!(parts("a.py:Net.step[n = x[:3] == y['#']:4]#2=1_000"), Some(json!(["a.py", line, 1000])));
        for mistake in ["a.py:[]=1", "a.py:[x]#0=1", "a.py:[x]2=1", "a.py:if x=1", ":[x]=1", "a.py:[x == y]"] {
            assert_eq!(parts(mistake), None, "{mistake}");
        }
    }
}
