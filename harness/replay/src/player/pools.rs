//! What a player does only for private pools.

use memspec_reference::allocator::{Allocator, PoolOptions, PrivatePool};

use super::{Mode, Plan, Player};
use crate::{
    device::TraceDevice,
    recording::{Guess, Recording},
    request::Slot,
};

impl Plan {
    pub(super) fn allocator(&self, recording: &Recording, device: TraceDevice) -> Allocator<TraceDevice> {
        let mut allocator = Allocator::new(device, self.settings.clone());
        for (&number, pool) in &recording.pools.by_number {
            let is_reversed = |guess| !pool.has_graphs && self.reversed == Some(guess);
            let options = PoolOptions {
                use_on_oom: is_reversed(Guess::Lending),
                no_split: self.no_split.contains(&number),
                own_allocator: pool.own_allocator || is_reversed(Guess::Allocators),
            };
            allocator.configure_pool(PrivatePool(number), options);
        }
        allocator
    }
}

impl Player<'_> {
    /// As [`Self::play`], but each of these pools loses its owner at the given position.
    pub fn play_losing(self, losses: &[(usize, u16)]) -> Self {
        let lose = |player: Self, &(position, pool): &(usize, u16)| {
            let mut player = player.play_until(|player| player.position == position);
            match player.recording.pools.has_graphs(pool) {
                _ if player.failure.is_some() => {}
                true => player.allocator.release_pool(PrivatePool(pool)),
                false => player.allocator.delete_pool(PrivatePool(pool)),
            }
            player
        };
        losses.iter().fold(self, lose).play()
    }

    #[cold]
    pub(super) fn save_pool(&mut self, index: u32) {
        let moment = &self.recording.pools.checkpoints[index as usize];
        let address = |&slot: &Slot| Some((slot, self.allocator.address(self.held[slot as usize].as_ref()?)?));
        let holders = moment.holders.iter().filter_map(address).collect();
        self.checkpoints.insert(index, (self.allocator.checkpoint(PrivatePool(moment.pool)), holders));
    }

    /// From this run's own checkpoint if there is one, and else from the recorded one.
    #[cold]
    pub(super) fn restore_pool(&mut self, index: u32) {
        let restoration = &self.recording.pools.restorations[index as usize];
        let own = restoration.moment.and_then(|moment| self.checkpoints.get(&moment));
        let mut restored = self.allocator.restore_checkpoint(own.map_or(&restoration.recorded, |(pool, _)| pool));
        let mut missing = Vec::new();
        for (&recorded, block) in &restoration.blocks {
            let address = own.map_or(Some(recorded), |(_, holders)| holders.get(&block.original?).copied());
            self.held[block.slot as usize] = address.and_then(|address| restored.remove(&address));
            missing.extend((self.held[block.slot as usize].is_none() && block.outlasts).then_some(block.slot));
        }
        restored.into_values().for_each(|unclaimed| self.allocator.free(unclaimed));
        self.unrestored += missing.len() + usize::from(own.is_none() && self.mode != Mode::Recorded);
        missing.into_iter().for_each(|slot| self.allocate(slot));
        self.note_peaks();
    }
}
