//! An independent check of the allocator, which knows none of its policy.
//!
//! If segments do not overlap and each is tiled by its blocks, no byte has two owners. If no two neighbours are both
//! free, no merge was missed. And if the counters, which the allocator only ever adjusts, equal sums taken afresh over
//! the blocks, no adjustment was missed either.

use super::{BLOCK_SIZE, BlockMap, BlockState::*, SegmentMap, Snapshot};

impl Snapshot {
    /// Returns the first inconsistency.
    pub fn check(&self) -> Result<(), String> {
        self.segments.iter().try_for_each(check_tiling)?;
        self.check_overlap()?;
        self.check_counters()
    }

    fn check_overlap(&self) -> Result<(), String> {
        let mut ranges: Vec<_> = self.segments.iter().map(|segment| (segment.address, segment.size)).collect();
        ranges.sort_unstable();
        match ranges.windows(2).find(|pair| pair[1].0 - pair[0].0 < pair[0].1) {
            Some(pair) => Err(format!("the segments at {:#x} and {:#x} overlap", pair[0].0, pair[1].0)),
            None => Ok(()),
        }
    }

    fn check_counters(&self) -> Result<(), String> {
        let sum = |bytes: &dyn Fn(&SegmentMap, &BlockMap) -> u64| -> u64 {
            self.segments.iter().flat_map(|segment| segment.blocks.iter().map(move |block| bytes(segment, block))).sum()
        };
        let total = |states: &[_]| sum(&|_, block| if states.contains(&block.state) { block.size } else { 0 });
        let stranded = sum(&|segment, block| {
            if block.state == Cached && !segment.expandable && block.size < segment.size { block.size } else { 0 }
        });
        let counters = [
            ("allocated", self.stats.allocated, total(&[Allocated])),
            ("active", self.stats.active, total(&[Allocated, Awaiting])),
            ("reserved", self.stats.reserved, total(&[Allocated, Awaiting, Cached])),
            ("requested", self.stats.requested, sum(&|_, block| block.requested)),
            ("inactive_split", self.stats.inactive_split, stranded),
            ("the pools' total", self.pooled, total(&[Cached])),
        ];
        match counters.into_iter().find(|(_, counted, summed)| counted != summed) {
            Some((name, counted, summed)) => Err(format!("{name} is {counted}, but the blocks add up to {summed}")),
            None => Ok(()),
        }
    }
}

pub(super) fn check_tiling(segment: &SegmentMap) -> Result<(), String> {
    let (mut end, mut previous) = (0, Allocated);
    for block in &segment.blocks {
        let faults = [
            (block.offset != end, "does not start where the last one ends"),
            (block.size == 0 || block.size % BLOCK_SIZE != 0, "is not rounded to the block size"),
            (block.requested > block.size, "is smaller than its request"),
            (block.state == previous && matches!(previous, Cached | Unmapped), "was not merged with its neighbour"),
            (block.state == Unmapped && !segment.expandable, "is unmapped in a fixed segment"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|&(found, _)| found) {
            return Err(format!(
                "the block at offset {} of the segment at {:#x} {fault}",
                block.offset, segment.address
            ));
        }
        (end, previous) = (end + block.size, block.state);
    }
    if end != segment.size {
        return Err(format!(
            "blocks cover {end} of the {} bytes of the segment at {:#x}",
            segment.size, segment.address
        ));
    }
    Ok(())
}
