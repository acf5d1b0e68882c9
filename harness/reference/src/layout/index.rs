//! Basic indexing: `x[2, 1:-1:2, None, ...]`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::{Result, error::require};

/// What stands between the brackets, in Python's syntax.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Index(Vec<Item>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Item {
    At(i64),
    Slice { start: Option<i64>, stop: Option<i64>, step: Option<i64> },
    NewAxis,
    Ellipsis,
}

impl Layout {
    pub fn index(&self, index: &Index) -> Result<Self> {
        self.index_by_steps(index, |_, _| ())
    }

    /// `visit` is shown each view that PyTorch makes on the way, with its new dimension if it has one.
    pub(crate) fn index_by_steps(&self, index: &Index, mut visit: impl FnMut(&Self, Option<i64>)) -> Result<Self> {
        let addressed = index.0.iter().filter(|item| matches!(item, Item::At(_) | Item::Slice { .. })).count();
        require!(addressed <= self.rank(), "[{index}] has too many indices for {} dimensions", self.rank());
        let mut layout = self.clone();
        let mut dim = 0;
        for &item in &index.0 {
            let size = layout.shape.get(dim).copied();
            match (item, size) {
                (Item::Ellipsis, _) => dim += self.rank() - addressed,
                (Item::NewAxis, _) => {
                    layout = layout.unsqueeze(dim as i64)?;
                    visit(&layout, Some(dim as i64));
                    dim += 1;
                }
                (Item::At(at), Some(size)) => {
                    require!((-size..size).contains(&at), "index {at} is outside a dimension of size {size}");
                    layout = layout.narrow(dim as i64, at, 1)?.squeeze(Some(dim as i64))?;
                    visit(&layout, None);
                }
                (Item::Slice { start, stop, step }, Some(size)) => {
                    let step = step.unwrap_or(1);
                    require!(step != 0, "step {step} is not positive");
                    require!(step > 0 => Layout, "step {step} is not positive");
                    let clamp = |bound: i64| if bound < 0 { (bound + size).max(0) } else { bound.min(size) };
                    let (first, end) = (start.map_or(0, clamp), stop.map_or(size, clamp));
                    let count = if end > first { (end - first - 1) / step + 1 } else { 0 };
                    layout = layout.stepped(dim, first, count, step)?;
                    if index.0.len() == 1
                        || step != 1
                        || start.unwrap_or(0) != 0
                        || stop.is_some_and(|stop| stop < size)
                    {
                        visit(&layout, None);
                    }
                    dim += 1;
                }
                (_, None) => return Err(crate::Error::Invalid(format!("[{index}] runs past the last dimension"))),
            }
        }
        Ok(layout)
    }
}

impl FromStr for Index {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items = text.trim().strip_suffix(',').unwrap_or(text).split(',').map(|item| {
            let item = item.trim();
            parse_item(item).ok_or_else(|| format!("`{item}` is not an integer, a slice, `None` or `...`"))
        });
        items.collect::<Result<_, _>>().map(Self)
    }
}

fn parse_item(item: &str) -> Option<Item> {
    let integer = |text: &str| text.replace('_', "").parse().ok();
    let bound = |text: &str| match text.trim() {
        "" | "None" => Some(None),
        text => integer(text).map(Some),
    };
    match item.split(':').collect::<Vec<_>>()[..] {
        ["None"] => Some(Item::NewAxis),
        ["..."] => Some(Item::Ellipsis),
        [at] => integer(at).map(Item::At),
        [start, stop] => Some(Item::Slice { start: bound(start)?, stop: bound(stop)?, step: None }),
        [start, stop, step] => Some(Item::Slice { start: bound(start)?, stop: bound(stop)?, step: bound(step)? }),
        _ => None,
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound: Option<i64>| bound.map(|bound| bound.to_string()).unwrap_or_default();
        let items = self.0.iter().map(|item| match *item {
            Item::At(at) => at.to_string(),
            Item::Slice { start, stop, step: None } => format!("{}:{}", bound(start), bound(stop)),
            Item::Slice { start, stop, step } => format!("{}:{}:{}", bound(start), bound(stop), bound(step)),
            Item::NewAxis => "None".into(),
            Item::Ellipsis => "...".into(),
        });
        f.write_str(&items.collect::<Vec<_>>().join(", "))
    }
}

impl TryFrom<String> for Index {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Index> for String {
    fn from(index: Index) -> Self {
        index.to_string()
    }
}
