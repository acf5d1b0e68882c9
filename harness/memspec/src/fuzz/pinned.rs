//! Moves on pinned host memory, with sizes near the powers of two and the limits that settings give them.

use memspec_reference::{DType, Location, Release};

use super::{Builder, Dice, allocator::conf, tensors};
use crate::case::{Device, Operation::*};

pub(super) fn device(dice: &mut Dice, release: Option<Release>) -> Device {
    let settings = [
        dice.maybe(2, &[1, 0, 2]).map(|size| format!("pinned_max_round_threshold_mb:{size}")),
        dice.maybe(3, &[2, 0, 1, 3]).map(|size| format!("pinned_max_cached_size_mb:{size}")),
        dice.maybe(8, &[1, 8]).map(|size| format!("pinned_reserve_segment_size_mb:{size}")),
        dice.one_in(8).then(|| "pinned_use_cuda_host_register:True".into()),
    ];
    Device { alloc_conf: conf(settings, release), release, ..Device::default() }
}

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    let (operation, of) = match (dice.below(16), builder.pick(dice, |_| true)) {
        (..=5, _) => return tensors::play(builder, dice),
        (6 | 7, Some(x)) => (PinMemory, Some(x)),
        (8..=11, Some(x)) => (Del, Some(x)),
        (12, _) => (dice.pick(&[EmptyHostCache, EmptyHostCache, EmptyCache]), None),
        _ => {
            let (dtype, device) = (Some(DType::UInt8), Some(Location::Pinned));
            (Empty { shape: vec![size(dice)], dtype, device, memory_format: None }, None)
        }
    };
    builder.step(operation, of.as_ref().as_slice());
}

fn size(dice: &mut Dice) -> i64 {
    match dice.below(3) {
        0 => dice.between(0, 5000),
        1 => dice.pick(&[1 << 20, 2 << 20, 3 << 20, 4096]) + dice.pick(&[0, 1, -1]),
        _ => dice.between(1, 60_000) * 71,
    }
}
