//! What a recording holds of private pools. The crate's `pools` finds it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use memspec_reference::allocator::Checkpoint;

use crate::request::Slot;

#[derive(Default)]
pub struct Pools {
    pub by_number: BTreeMap<u16, Pool>,
    /// The size of each block that is in use at the end, by address.
    pub final_sizes: HashMap<u64, u64>,
    pub checkpoints: Vec<Moment>,
    pub restorations: Vec<Restoration>,
}

impl Pools {
    pub fn has_graphs(&self, pool: u16) -> bool {
        self.by_number.get(&pool).is_some_and(|pool| pool.has_graphs)
    }
}

#[derive(Default)]
pub struct Pool {
    /// Whether graphs are captured in it. Any other is a `MemPool`, whose options are not recorded.
    pub has_graphs: bool,
    /// Whether it takes fixed segments although they expand elsewhere.
    pub own_allocator: bool,
}

/// Something that a trace leaves open. A run is played once more with each guess reversed, and is exact if that changes
/// nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Guess {
    #[strum(to_string = "a private pool is taken to have its owner until its memory is seen to go")]
    Owners,
    #[strum(to_string = "the trace does not show where captures of CUDA graphs begin and end")]
    Captures,
    #[strum(to_string = "a MemPool is taken not to have no_split")]
    Splitting,
    #[strum(to_string = "a MemPool is taken not to have use_on_oom")]
    Lending,
    #[strum(to_string = "a MemPool is taken not to have an allocator of its own, whose segments would not expand")]
    Allocators,
}

impl Guess {
    pub const ALL: [Self; 5] = [Self::Owners, Self::Captures, Self::Splitting, Self::Lending, Self::Allocators];
}

/// A moment at which a pool was saved.
pub struct Moment {
    pub pool: u16,
    /// The requests whose blocks were in use.
    pub holders: Vec<Slot>,
}

pub struct Restoration {
    pub recorded: Checkpoint,
    /// The blocks that may have been in use, by their recorded addresses.
    pub blocks: BTreeMap<u64, Restored>,
    pub first: Slot,
    /// Indexes [`Pools::checkpoints`], unless the capture is not in the trace.
    pub moment: Option<u32>,
}

pub struct Restored {
    pub slot: Slot,
    /// The last segment's free blocks look just like the tensors that were freed right afterwards.
    pub outlasts: bool,
    /// The request that it stands for.
    pub original: Option<Slot>,
}
