//! How the memory of two runs differs, as plain data.

use std::{cmp::Reverse, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, ChangeKind, Delta};
use crate::{units::grouped, words::counted};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// Those that are not tolerated come first, and then the largest.
    pub changes: Vec<Change>,
    /// How many cases are the same in both.
    pub unchanged: usize,
    /// What is neither changed nor unchanged, because it was not run or could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<Unseen>,
    /// The benchmarks that moved by more than their noise.
    pub timings: Vec<TimingChange>,
    /// How many did not.
    #[serde(default, skip_serializing_if = "super::is_zero")]
    pub steady: usize,
    /// Those that lack a time on either side.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untimed: Vec<Unseen>,
    /// What a reader should know about the comparison itself, in Markdown.
    pub notes: Vec<String>,
}

/// A case that was not compared, or a file or folder of them that could not be read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unseen {
    pub key: String,
    /// A file or a folder has none.
    pub name: Option<String>,
    pub reason: String,
    /// Whether the gate lets it through. It does not where there is a sign of a change.
    pub tolerated: bool,
}

/// Times as multiples of the calibration loop's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimingChange {
    pub name: String,
    /// A case's file.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub before: f64,
    pub after: f64,
    /// Whether the case's steps are not what they were.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// What ran the case, where the diff may be of several targets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

impl Diff {
    pub fn holds(&self) -> bool {
        self.changes.iter().all(|change| change.tolerated)
            && self.unseen.iter().chain(&self.untimed).all(|unseen| unseen.tolerated)
            && self.timings.iter().all(|timing| timing.after < timing.before)
    }

    /// Blessing keeps the golden of a case that does not finish.
    pub(super) fn wants_blessing(&self) -> bool {
        self.changes.iter().any(|change| !change.tolerated && change.kind != ChangeKind::Unfinished)
    }

    /// Whether there is neither a change nor a sign of one.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.timings.is_empty() && self.holds()
    }

    /// Counts a case that was compared.
    pub fn add(&mut self, change: Option<Change>) {
        self.unchanged += usize::from(change.is_none());
        self.changes.extend(change);
    }

    pub fn sorted(mut self) -> Self {
        self.changes.sort_by_cached_key(|change| {
            let size = change.deltas().map(Delta::magnitude).max();
            (change.tolerated, Reverse((change.ends_worse(), size)), change.key.clone(), change.name.clone())
        });
        for list in [&mut self.unseen, &mut self.untimed] {
            list.sort_by(|a, b| (a.tolerated, &a.reason).cmp(&(b.tolerated, &b.reason)));
        }
        self
    }

    /// `2 cases changed, 1 new, 169 unchanged`.
    pub fn tally(&self) -> String {
        let count = |kind| self.changes.iter().filter(|change| change.kind == kind).count();
        let others =
            [ChangeKind::New, ChangeKind::Removed, ChangeKind::Unfinished].map(|kind| (count(kind), kind.to_string()));
        let others =
            others.into_iter().chain([(self.unseen.len(), "not compared".into())]).filter(|&(count, _)| count > 0);
        let others: String = others.map(|(count, word)| format!(", {} {word}", grouped(count as u64))).collect();
        let cases = format!(
            "{} changed{others}, {} unchanged",
            counted(count(ChangeKind::Changed), "case"),
            grouped(self.unchanged as u64)
        );
        let (timings, of_timings) = (self.timing_tally(), self.timings.len() + self.untimed.len());
        match (self.changes.len() + self.unseen.len() + self.unchanged, of_timings) {
            (0, _) if of_timings + self.steady > 0 => timings,
            (_, 0) => cases,
            _ => format!("{cases}; {timings}"),
        }
    }

    /// `1 timing changed, 2 not compared, 9 within the noise`.
    pub(crate) fn timing_tally(&self) -> String {
        let others = [(self.untimed.len(), "not compared"), (self.steady, "within the noise")];
        let others = others.into_iter().filter(|&(count, _)| count > 0);
        let others: String = others.map(|(count, words)| format!(", {} {words}", grouped(count as u64))).collect();
        format!("{} changed{others}", counted(self.timings.len(), "timing"))
    }
}

impl Unseen {
    /// `quote` marks up users' text.
    pub(crate) fn title(&self, quote: impl Fn(&str) -> String) -> String {
        self.name.as_ref().map_or_else(|| quote(&self.key), |name| title(name, &self.key, &quote))
    }
}

impl TimingChange {
    /// `quote` marks up users' text.
    pub(crate) fn title(&self, quote: impl Fn(&str) -> String) -> String {
        let target = self.target.as_ref().map(|target| format!(" on {}", quote(target)));
        title(&self.name, &self.key, &quote) + &target.unwrap_or_default()
    }
}

fn title(name: &str, key: &str, quote: &impl Fn(&str) -> String) -> String {
    if key.is_empty() { quote(name) } else { format!("{} ({})", quote(name), quote(key)) }
}

impl fmt::Display for TimingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = if self.after > self.before { "slower" } else { "faster" };
        let edited = if self.edited { "; its steps have changed" } else { "" };
        write!(f, "{word}, taking {:.2} times as long{edited}", self.after / self.before)
    }
}
