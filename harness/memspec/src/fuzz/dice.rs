//! The random numbers behind one move. Shrinking lowers them, so the first of any choices should be the plainest.

use proptest::{collection::vec, prelude::*};

const ROLLS: usize = 48;

#[derive(Debug, Clone)]
pub(super) struct Dice {
    /// Tells this move from the others, wherever it stands among them. It does not shrink.
    pub id: u64,
    rolls: Vec<u16>,
    used: usize,
}

impl Dice {
    pub fn strategy() -> impl Strategy<Value = Self> {
        (any::<u64>().no_shrink(), vec(any::<u16>(), ROLLS)).prop_map(|(id, rolls)| Self { id, rolls, used: 0 })
    }

    /// From 0 to just under `bound`, rising with the roll. Once the rolls run out, they are read again byte-swapped.
    pub fn below(&mut self, bound: usize) -> usize {
        let roll = self.rolls[self.used % ROLLS];
        let roll = if self.used / ROLLS % 2 == 1 { roll.swap_bytes() } else { roll };
        self.used += 1;
        (usize::from(roll) * bound) >> u16::BITS
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1).max(1) as usize) as i64
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A test that passes one id in three. It depends on no roll and on no other id.
    pub fn sieve(&mut self) -> impl Fn(u64) -> bool + use<> {
        self.used += 1;
        let salt = self.id.wrapping_add(self.used as u64);
        move |id| ((salt ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32).is_multiple_of(3)
    }

    /// A choice, one time in `odds`.
    pub fn maybe<T: Clone>(&mut self, odds: usize, choices: &[T]) -> Option<T> {
        self.one_in(odds).then(|| self.pick(choices))
    }

    /// A dimension of a tensor of this rank, counted from either end, and now and then out of range.
    pub fn dim(&mut self, rank: usize) -> i64 {
        let (dim, rank) = (self.below(rank) as i64, rank as i64);
        match self.below(24) {
            23 => self.pick(&[rank, -rank - 1]),
            16.. => dim - rank,
            _ => dim,
        }
    }
}
