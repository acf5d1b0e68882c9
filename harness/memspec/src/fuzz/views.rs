//! Moves that view a tensor, with arguments that mostly suit it.

use super::{Dice, Subject, builder::Live};
use crate::case::Operation::{self, *};

pub(super) fn view(dice: &mut Dice, x: &Live, subject: Subject) -> Operation {
    let rank = x.shape.len();
    let dim = dice.dim(rank);
    let size = x.shape.get(dim.rem_euclid(rank.max(1) as i64) as usize).copied().unwrap_or(1);
    match dice.below(17) {
        0 | 1 => Transpose { dim0: dim, dim1: dice.dim(rank) },
        2 | 3 => Index { index: index(dice, &x.shape).parse().expect("the index is well-formed") },
        4 => View { shape: Some(regrouped(dice, &x.shape)), dtype: None },
        5 => Reshape { shape: regrouped(dice, &x.shape) },
        6 => Flatten { start_dim: Some(dim.min(dice.dim(rank))), end_dim: dice.one_in(2).then(|| dice.dim(rank)) },
        7 => {
            let mut left: Vec<_> = (0..rank as i64).collect();
            Permute { dims: (0..rank).map(|_| left.remove(dice.below(left.len()))).collect() }
        }
        8 => Squeeze { dim: dice.one_in(2).then_some(dim) },
        9 => Unsqueeze { dim: dice.dim(rank + 1) },
        10 => {
            let start = dice.between(0, size);
            let length = size - start - dice.between(0, size - start) + i64::from(dice.one_in(12));
            Narrow { dim, start: if dice.one_in(4) { start - size } else { start }, length }
        }
        11 => {
            let added: Vec<_> = (0..dice.below(3)).map(|_| dice.pick(&[2, 1, 3])).collect();
            let own = x
                .shape
                .iter()
                .map(|&size| if size == 1 { dice.pick(&[2, 1, -1, 3, 0]) } else { dice.pick(&[size, size, -1]) });
            Expand { shape: added.into_iter().chain(own).collect() }
        }
        12 => Diagonal { offset: dice.maybe(2, &[1, -1, 2, -7]), dim1: Some(dim), dim2: Some(dice.dim(rank)) },
        13 => Unfold {
            dimension: dim,
            size: size - dice.between(0, size) + i64::from(dice.one_in(12)),
            step: dice.between(1, 3),
        },
        14 => {
            let (shape, strides) =
                (0..dice.below(5)).map(|_| (dice.pick(&[2, 1, 2, 3, 0]), dice.between(0, 4))).unzip();
            AsStrided { shape, strides, offset: dice.maybe(2, &[0, 1, 5]) }
        }
        15 => View { shape: None, dtype: Some(subject.dtype(dice)) },
        _ => Detach,
    }
}

/// The same number of elements, with neighbours merged, sizes split and 1s added.
fn regrouped(dice: &mut Dice, old: &[i64]) -> Vec<i64> {
    let mut shape: Vec<i64> = Vec::new();
    for &size in old {
        match (dice.below(5), shape.last_mut()) {
            (0 | 1, Some(last)) => *last *= size,
            (2, _) if size % 2 == 0 => shape.extend([2, size / 2]),
            (3, _) => shape.extend([size, 1]),
            _ => shape.push(size),
        }
    }
    if dice.one_in(5) {
        shape.reverse();
    }
    let place = dice.below(shape.len());
    if let (Some(size), Some(other)) = (shape.get_mut(place), dice.maybe(3, &[-1, -1, -1, 5])) {
        *size = other;
    }
    shape
}

fn index(dice: &mut Dice, shape: &[i64]) -> String {
    let count = dice.below(shape.len() + 1);
    let from_the_end = count == 0 || dice.one_in(3);
    let mut items = if from_the_end { vec!["...".into()] } else { vec![] };
    for &size in if from_the_end { &shape[shape.len() - count..] } else { &shape[..count] } {
        let bound = |dice: &mut Dice| {
            if dice.one_in(2) { dice.between(-size - 1, size + 1).to_string() } else { String::new() }
        };
        items.extend(dice.one_in(6).then(|| "None".into()));
        items.push(match dice.below(4) {
            0 => dice.between(-size, size).to_string(),
            1 => format!("{}:{}", bound(dice), bound(dice)),
            _ => format!("{}:{}:{}", bound(dice), bound(dice), dice.pick(&[2, 1, 2, 3, 2, 5, -1])),
        });
    }
    items.join(", ")
}
