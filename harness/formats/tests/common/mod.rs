//! What the property tests share.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

/// Seeded, unless PROPTEST_RNG_SEED asks for another run. PROPTEST_CASES makes it longer.
pub fn seeded() -> ProptestConfig {
    let asked = ProptestConfig::default();
    let rng_seed = if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..asked }
}

/// A good file with a few bytes changed, added or taken out.
pub fn damaged(good: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    vec((any::<Index>(), 0..6, any::<u8>()), 1..4).prop_map(move |edits| {
        let mut bytes = good.to_vec();
        for (place, kind, byte) in edits {
            let place = place.index(bytes.len());
            match kind {
                0 => bytes.insert(place, byte),
                1 => _ = bytes.remove(place),
                _ => bytes[place] = byte,
            }
        }
        bytes
    })
}
