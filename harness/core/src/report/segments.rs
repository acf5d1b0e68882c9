//! The allocator's segments and blocks, without addresses, so that a report is the same on every run.

use memspec_reference::allocator::{BlockMap, BlockState, Snapshot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kind;

/// The device after the first step at which the most is allocated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PeakMap {
    /// Counted from 1.
    pub step: usize,
    pub segments: Vec<Segment>,
}

/// A segment, or an unbroken run of mapped pages in an expandable one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Segment {
    pub stream: u16,
    pub size: u64,
    /// From the start of the segment to its end.
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    pub size: u64,
    pub requested: u64,
    pub state: Use,
    /// What holds the block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// Only a script's blocks have one.
    #[serde(skip)]
    pub kind: Option<Kind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Use {
    Allocated,
    /// Freed, but still in use on another stream.
    Awaiting,
    Cached,
}

impl Segment {
    /// `holder` names what holds the block at an address.
    pub fn list(snapshot: &Snapshot, holder: impl Fn(u64) -> Option<String>) -> Vec<Self> {
        Self::list_with_kinds(snapshot, holder, |_| None)
    }

    pub fn list_with_kinds(
        snapshot: &Snapshot,
        holder: impl Fn(u64) -> Option<String>,
        kind: impl Fn(u64) -> Option<Kind>,
    ) -> Vec<Self> {
        let mut listed = Vec::new();
        for segment in &snapshot.segments {
            let block = |block: &BlockMap| Block {
                size: block.size,
                requested: block.requested,
                state: match block.state {
                    BlockState::Allocated => Use::Allocated,
                    BlockState::Awaiting => Use::Awaiting,
                    _ => Use::Cached,
                },
                holder: holder(segment.address.wrapping_add(block.offset)),
                kind: kind(segment.address.wrapping_add(block.offset)),
            };
            let runs = segment.blocks.split(|block| block.state == BlockState::Unmapped).filter(|run| !run.is_empty());
            listed.extend(runs.map(|run| Self {
                stream: segment.stream.0,
                size: run.iter().map(|block| block.size).sum(),
                blocks: run.iter().map(block).collect(),
            }));
        }
        listed
    }

    /// The blocks, with those under `finest` bytes gathered until together they are not.
    pub(super) fn runs(&self, finest: u64) -> impl Iterator<Item = &[Block]> {
        let mut gathered = 0_u64;
        self.blocks.chunk_by(move |last, next| {
            gathered = gathered.saturating_add(last.size);
            let joins = gathered < finest && next.size < finest;
            gathered *= u64::from(joins);
            joins
        })
    }
}
