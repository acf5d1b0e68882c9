//! Moves on the allocator, with sizes near its thresholds and a capacity small enough to run out.

use memspec_reference::{Release, allocator::Stream};

use super::{Builder, Dice};
use crate::case::{AllocConf, Device, Operation::*};

const MIB: i64 = 1 << 20;

pub(super) fn device(dice: &mut Dice, release: Option<Release>) -> Device {
    let expandable = dice.one_in(3);
    // A driver maps only multiples of 2 MiB.
    let segment = dice.maybe(4, &[12, if expandable { 14 } else { 13 }, 32, 64]);
    let least = segment.unwrap_or(20);
    let divisions = ["4", "2", "16", "[>:2]", "[4:8,32:2,>:4]", "[1:2,16:4]"];
    let settings = [
        expandable.then(|| "expandable_segments:True".into()),
        segment.map(|size| format!("large_segment_size_mb:{size}")),
        dice.maybe(3, &[0, 1, 12, 44]).map(|more| format!("max_split_size_mb:{}", least + more)),
        dice.maybe(5, &[0, 8, 44]).map(|more| format!("max_non_split_rounding_mb:{}", least + more)),
        dice.maybe(4, &divisions).map(|divisions| format!("roundup_power2_divisions:{divisions}")),
        dice.maybe(3, &[0.5, 0.8, 0.99]).map(|share| format!("per_process_memory_fraction:{share}")),
        dice.maybe(3, &[0.5, 0.1, 0.8]).map(|share| format!("garbage_collection_threshold:{share}")),
    ];
    Device {
        capacity: Some((dice.pick(&[1024, 256, 256, 129, 64]) * MIB) as u64),
        alloc_conf: conf(settings, release),
        ties: None,
        release,
    }
}

/// Those of the settings that the release accepts.
pub(super) fn conf(settings: impl IntoIterator<Item = Option<String>>, release: Option<Release>) -> Option<AllocConf> {
    settings.into_iter().flatten().fold(None, |before: Option<AllocConf>, setting| {
        let text = before.as_ref().map(|conf| format!("{},{setting}", conf.text)).unwrap_or(setting);
        AllocConf::parse(&text, release.unwrap_or_default()).ok().or(before)
    })
}

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    let kind = dice.below(24);
    let stream = Stream(dice.pick(&[0, 0, 0, 1, 2]));
    let other_stream = Stream(dice.below(3) as u16);
    let (operation, of) = match (kind, builder.pick(dice, |_| true)) {
        (11..=17, Some(block)) => (Del, Some(block)),
        (18 | 19, Some(block)) => (RecordStream { stream: other_stream }, Some(block)),
        (20 | 21, _) => (Launch { stream: Some(other_stream) }, None),
        (22, _) => (Synchronize { stream: dice.one_in(2).then_some(other_stream) }, None),
        (23, _) => (dice.pick(&[EmptyCache, EmptyCache, ResetPeaks]), None),
        _ => (
            Alloc {
                bytes: size(dice, builder.case.device.capacity.unwrap_or_default() as i64).into(),
                stream: Some(stream),
            },
            None,
        ),
    };
    builder.step(operation, of.as_ref().as_slice());
}

fn size(dice: &mut Dice, capacity: i64) -> i64 {
    match dice.below(8) {
        0 => dice.between(0, 5000),
        1 => dice.between(1, 60_000) * 19,
        2 | 3 => dice.pick(&[1, 2, 10, 12, 19, 20, 21, 32, 40, 64]) * MIB + dice.pick(&[0, 1, -1, 512, -512]),
        4 | 5 => dice.between(1, 60_000) * 401,
        _ => dice.between(1, 60_000) * (capacity / dice.pick(&[200_000, 200_000, 55_000])),
    }
}
