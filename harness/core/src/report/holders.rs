//! What holds a script's memory at its peak, and how that differs between two runs.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByKind, Kind, Row};
use crate::{units::signed_human, words::counted};

/// A sentence names this many functions, and for each this many operations.
const MAX_NAMED: usize = 4;
/// A change is left out of the words if the largest beside it is this many times as large.
const NEGLIGIBLE: u64 = 100;

/// The live bytes at the peak, or at the out-of-memory error.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Holders {
    pub when: Option<When>,
    /// All that took memory at any time in the run.
    pub operations: BTreeSet<String>,
    /// By kind, function and operation. A name that is not known is empty.
    pub bytes: BTreeMap<Kind, BTreeMap<String, BTreeMap<String, u64>>>,
    /// Under the same keys, the line that holds the most, if it is in the user's repository. No golden has these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lines: BTreeMap<Kind, BTreeMap<String, BTreeMap<String, Line>>>,
}

/// Of the request that made the peak.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct When {
    /// `setup`, `forward`, `backward`, `optimizer` or `evaluation`.
    pub phase: String,
    pub function: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    /// From the top of the repository or, outside one, from the current folder.
    pub file: String,
    pub line: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HoldersChange {
    /// The one that it is of, if the later run has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row: Option<Row>,
    /// The operations that only the later run has, and those that only the earlier has.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Before and after, if the peak has moved. What is held on the way then differs too, whatever the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<(When, When)>,
    /// The live bytes of every kind.
    pub before: ByKind,
    pub after: ByKind,
    /// The kinds that changed. Their parts are functions, whose parts are operations.
    pub kinds: Vec<Shift>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shift {
    pub name: String,
    pub before: u64,
    pub after: u64,
    /// Of the later run: that of the part which changed the most, among those that have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<Line>,
    /// Those that changed, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Shift>,
}

impl Holders {
    fn by_kind(&self) -> ByKind {
        let sum = |functions: &BTreeMap<_, BTreeMap<_, u64>>| {
            functions.values().flat_map(BTreeMap::values).copied().fold(0, u64::saturating_add)
        };
        BTreeMap::from_iter(self.bytes.iter().map(|(&kind, functions)| (kind, sum(functions)))).into()
    }

    /// `None` if each kind has the same bytes, as when a function is renamed.
    pub fn change_to(&self, new: &Self) -> Option<HoldersChange> {
        let kinds = shifts(&self.bytes, &new.bytes, |kind, before, after| {
            Shift::of(shifts(before, after, |function, before, after| {
                Shift::of(shifts(before, after, |operation, &before, &after| {
                    let line = || new.lines.get(kind)?.get(function)?.get(operation).cloned();
                    Shift { name: String::new(), before, after, line: line(), parts: Vec::new() }
                }))
            }))
        });
        let only = |one: &Self, other: &Self| one.operations.difference(&other.operations).cloned().collect();
        let moved = self.when.clone().zip(new.when.clone()).filter(|(before, after)| before != after);
        let Shift { parts: kinds, .. } = Shift::of(kinds);
        (!kinds.is_empty()).then_some(HoldersChange {
            row: None,
            added: only(new, self),
            removed: only(self, new),
            moved,
            before: self.by_kind(),
            after: new.by_kind(),
            kinds,
        })
    }
}

/// One for each key of either side, and named by it.
fn shifts<K: Ord + ToString, V: Default>(
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    shift: impl Fn(&K, &V, &V) -> Shift,
) -> Vec<Shift> {
    let (keys, none) = (new.keys().chain(old.keys().filter(|key| !new.contains_key(key))), V::default());
    let named = |key: &K| Shift {
        name: key.to_string(),
        ..shift(key, old.get(key).unwrap_or(&none), new.get(key).unwrap_or(&none))
    };
    keys.map(named).collect()
}

impl Shift {
    fn of(mut parts: Vec<Self>) -> Self {
        let sum = |bytes: fn(&Self) -> u64| parts.iter().map(bytes).fold(0, u64::saturating_add);
        let (before, after) = (sum(|part| part.before), sum(|part| part.after));
        parts.sort_by_key(|part| Reverse(part.magnitude()));
        let line = parts.iter().find_map(|part| part.line.clone());
        parts.retain(|part| part.magnitude() > 0);
        Self { name: String::new(), before, after, line, parts }
    }

    fn magnitude(&self) -> u64 {
        self.before.abs_diff(self.after)
    }

    fn amount(&self) -> String {
        signed_human(self.before, self.after)
    }

    /// The parts that have names, as a list. One that is the whole change needs no amount.
    fn list(&self, noun: &str, describe: impl Fn(&Self, String) -> String) -> Option<String> {
        let named: Vec<_> = notable(&self.parts).filter(|part| !part.name.is_empty()).collect();
        let amount = |part: &Self| Some(part.amount()).filter(|amount| *amount != self.amount());
        let amount = |part| amount(part).map(|amount| format!(" {amount}")).unwrap_or_default();
        listed(named.into_iter().map(|part| describe(part, amount(part))).collect(), noun)
    }
}

/// `a, b and c`, or the first few and a count of the rest.
fn listed(mut items: Vec<String>, noun: &str) -> Option<String> {
    let rest = items.split_off(items.len().min(MAX_NAMED)).len();
    items.extend((rest > 0).then(|| counted(rest, &format!("more {noun}"))));
    let last = items.pop()?;
    Some(if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) })
}

fn notable(largest_first: &[Shift]) -> impl Iterator<Item = &Shift> {
    largest_first.iter().filter(|shift| shift.magnitude() >= largest_first[0].magnitude() / NEGLIGIBLE)
}

impl HoldersChange {
    /// Most are of a kind, as in "activations +229 MiB, from `Block.forward` (`dropout`)". `quote` marks up users' text,
    /// and `link` leads from a function's quoted name to its line.
    pub fn sentences(&self, quote: impl Fn(&str) -> String, link: impl Fn(String, &Line) -> String) -> Vec<String> {
        let operation = |operation: &Shift, amount| format!("{}{amount}", quote(&operation.name));
        let function = |function: &Shift, amount| {
            let name = function.line.iter().fold(quote(&function.name), &link);
            let operations = function.list("operation", operation).map(|list| format!(" ({list})"));
            format!("{name}{amount}{}", operations.unwrap_or_default())
        };
        let kinds = notable(&self.kinds).map(|kind| {
            let functions = kind.list("function", function).map(|list| format!(", from {list}"));
            // A report may come from anywhere, so a name that is no kind is users' text.
            let name = kind.name.parse::<Kind>().map_or_else(|_| quote(&kind.name), |kind| kind.to_string());
            format!("{name} {}{}", kind.amount(), functions.unwrap_or_default())
        });
        let operations =
            [("new in the run", &self.added), ("gone from the run", &self.removed)].map(|(words, names)| {
                Some(format!("{words}: {}", listed(names.iter().map(|name| quote(name)).collect(), "operation")?))
            });
        let when = |When { phase, function }: &When| match function.is_empty() {
            true => format!("the {} phase", quote(phase)),
            false => format!("{} in the {} phase", quote(function), quote(phase)),
        };
        let moved = self.moved.as_ref().map(|(old, new)| format!("the peak moved from {} to {}", when(old), when(new)));
        let row = self.row.iter().map(|row| format!("on {}", row.place()));
        row.chain(operations.into_iter().flatten()).chain(kinds).chain(moved).collect()
    }
}
