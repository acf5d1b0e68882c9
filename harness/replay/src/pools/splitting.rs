//! Which private pools have `no_split`. The recorded run is played with it and without.

use std::collections::BTreeMap;

use memspec_reference::allocator::Ties;

use crate::{
    device::UNLIMITED,
    player::{Mode, Plan, Player},
    recording::Recording,
    source::Source,
};

#[derive(Default)]
pub struct Splitting {
    /// The pools that follow the trace better with `no_split`.
    pub no_split: Vec<u16>,
    /// The `MemPool`s that follow it either way.
    pub open: Vec<u16>,
}

impl Splitting {
    pub fn find(source: &Source, recording: &Recording, ties: Ties) -> Self {
        let mut candidates: Vec<_> = recording.pools.by_number.keys().copied().collect();
        candidates.retain(|&pool| !source.snapshot.is_pool_of_a_graph(pool));
        let mut found = Self::default();
        if candidates.is_empty() {
            return found;
        }
        let [with, without] = [candidates.clone(), Vec::new()].map(|no_split| {
            let mut settings = source.conf.settings.clone();
            settings.ties = ties;
            let (capacity, mode) = (UNLIMITED, Mode::Recorded);
            strays(
                recording,
                &Plan { settings, capacity, context: 0, mode, falling_addresses: true, no_split, reversed: None },
            )
        });
        for pool in candidates {
            match [&with, &without].map(|strays| strays.get(&pool).copied().unwrap_or(0)) {
                [with, without] if with < without => found.no_split.push(pool),
                [0, 0] if !recording.pools.has_graphs(pool) => found.open.push(pool),
                _ => {}
            }
        }
        found
    }
}

/// For each pool, the requests that went otherwise than recorded, and the final blocks of another size.
fn strays(recording: &Recording, plan: &Plan) -> BTreeMap<u16, usize> {
    let mut played = Player::new(recording, plan).play();
    for (request, held) in recording.requests.iter().zip(&played.held) {
        if let Some(block) = held.as_ref().and_then(|held| played.allocator.placement(held))
            && recording.pools.final_sizes.get(&request.address).is_some_and(|&size| size != block.size)
        {
            *played.strays.entry(request.cache.pool).or_default() += 1;
        }
    }
    played.strays
}
