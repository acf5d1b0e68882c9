//! A script's segments to one scale, with no more detail than a page can show.

use std::{cmp::Reverse, collections::BTreeMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Kind, Segment, Use};
use crate::words::{counted, shortened};

const MAX_SEGMENTS: usize = 400;
/// The segments fill about this many lines, each a multiple of the largest segment.
const LINES: u64 = 10;
/// Neighbouring blocks that are each under this share of all the memory are drawn as one.
const FINEST: u64 = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mosaic {
    /// The bytes in a line of the picture.
    pub line: u64,
    /// The largest first.
    pub segments: Vec<Vec<Tile>>,
    /// How many were too small to draw, and their bytes.
    pub rest: (usize, u64),
}

/// A block, or some small neighbours in the colour of those that have the most bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tile {
    pub size: u64,
    pub state: Use,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// What holds it, or how many blocks it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
}

impl Mosaic {
    pub fn of(segments: &[Segment]) -> Self {
        let mut largest: Vec<_> = segments.iter().collect();
        largest.sort_by_key(|segment| Reverse(segment.size));
        let total: u64 = segments.iter().map(|segment| segment.size).sum();
        let (shown, rest) = largest.split_at(largest.len().min(MAX_SEGMENTS));
        let longest = shown.first().map_or(0, |segment| segment.size).max(1);
        Self {
            line: longest * (total / LINES).div_ceil(longest).max(1),
            segments: shown.iter().map(|segment| segment.runs(total / FINEST).map(Tile::of).collect()).collect(),
            rest: (rest.len(), rest.iter().map(|segment| segment.size).sum()),
        }
    }
}

impl Tile {
    fn of(run: &[Block]) -> Self {
        let mut sorts = BTreeMap::<_, u64>::new();
        run.iter().for_each(|block| *sorts.entry((block.state, block.kind)).or_default() += block.size);
        let (state, kind) = sorts.iter().max_by_key(|&(_, bytes)| bytes).map_or((Use::Cached, None), |(&sort, _)| sort);
        let about = match run {
            [block] => block.holder.as_ref().map(|holder| shortened(holder, 120).into()),
            _ => Some(counted(run.len(), "block") + if sorts.len() > 1 { ", not all of this kind" } else { "" }),
        };
        Self { size: sorts.values().sum(), state, kind, about }
    }
}
