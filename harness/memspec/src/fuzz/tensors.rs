//! Moves that make, copy, combine and write tensors.

use memspec_reference::{
    DType, Location,
    MemoryFormat::{self, ChannelsLast, ChannelsLast3d},
    Scalar,
};

use super::{Builder, Dice, Subject, builder::Live, views};
use crate::case::{Creation, Literal, Operand, Operation::*};

/// A larger tensor is only looked at, so that sizes cannot snowball.
const MAX_INPUT: i64 = 4000;

const NUMBERS: [Scalar; 10] = {
    use Scalar::*;
    [Int(1), Int(0), Int(3), Int(-2), Float(0.5), Float(-1.5), Bool(true), Int(300), Float(127.5), Float(1e6)]
};

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    let (kind, subject) = (dice.below(24), builder.subject);
    let Some(x) = builder.pick(dice, |live| live.nelement() <= MAX_INPUT).filter(|_| kind > 2) else {
        let (shape, location) = (shape(dice), subject.location(dice, 4));
        create(builder, dice, shape, location);
        return;
    };
    let operation = match kind {
        ..=11 => views::view(dice, &x, subject),
        12 => Clone { memory_format: format(dice, x.shape.len()) },
        13 => Contiguous { memory_format: format(dice, x.shape.len()) },
        14 | 15 => {
            let device = Some(subject.location(dice, 2).device());
            let dtype = dice.one_in(2).then(|| subject.dtype(dice));
            To { dtype, device, memory_format: format(dice, x.shape.len()) }
        }
        16 => {
            Repeat { repeats: (0..x.shape.len() + dice.below(2)).map(|_| dice.pick(&[1, 1, 1, 1, 2, 2, 0])).collect() }
        }
        17 => return join(builder, dice, &x),
        18 | 19 => return combine(builder, dice, &x),
        20 => return mask(builder, dice, &x),
        21 => Fill { value: dice.pick(&NUMBERS) },
        22 => dice.pick(&[Inspect, Inspect, LogicalNot]),
        _ if subject == Subject::Device && dice.one_in(2) => return drop(builder.step(ResetPeaks, &[])),
        _ if subject > Subject::Allocator && dice.one_in(4) => PinMemory,
        _ => Del,
    };
    if kind <= 16 && dice.one_in(8) {
        builder.step_into(Some(x.name.clone()), operation, &[&x]);
    } else {
        builder.step(operation, &[&x]);
    }
}

fn shape(dice: &mut Dice) -> Vec<i64> {
    (0..dice.pick(&[1, 2, 2, 3, 4, 4, 5, 0]))
        .map(|_| if dice.one_in(25) { 0 } else { dice.pick(&[2, 1, 1, 2, 3, 4, 6]) })
        .collect()
}

/// Mostly one that suits the rank.
fn format(dice: &mut Dice, rank: usize) -> Option<MemoryFormat> {
    let channels_last = if rank == 5 { ChannelsLast3d } else { ChannelsLast };
    let usual = if rank == 4 || rank == 5 { channels_last } else { MemoryFormat::Contiguous };
    dice.maybe(2, &[usual, usual, usual, MemoryFormat::Contiguous, MemoryFormat::Preserve, channels_last])
}

fn create(builder: &mut Builder, dice: &mut Dice, shape: Vec<i64>, location: Location) -> Option<Live> {
    let (dtype, device) = (Some(builder.subject.dtype(dice)), Some(location));
    let operation = match dice.below(12) {
        // Nothing can be cast to these.
        ..=4 if dtype.is_some_and(DType::is_sub_byte) => Zeros(Creation { shape, dtype, device }),
        ..=5 => Arange(Creation { shape, dtype, device }),
        6 | 7 => dice.pick(&[Zeros as fn(_) -> _, Ones, Randn])(Creation { shape, dtype, device }),
        8 => Tensor { values: literal(dice, &shape[..shape.len().min(2)]), dtype, device },
        9 => Empty { memory_format: format(dice, shape.len()), shape, dtype, device },
        _ => EmptyStrided {
            strides: shape.iter().map(|_| dice.pick(&[1, 0, 2, 3, 6, 12, 24, 7])).collect(),
            shape,
            dtype,
            device,
        },
    };
    builder.step(operation, &[])
}

fn literal(dice: &mut Dice, shape: &[i64]) -> Literal {
    match shape.split_first() {
        Some((&size, inner)) => Literal::List((0..size).map(|_| literal(dice, inner)).collect()),
        None => Literal::Number(dice.pick(&NUMBERS[..7])),
    }
}

fn join(builder: &mut Builder, dice: &mut Dice, x: &Live) {
    let mut parts = vec![x.clone()];
    for _ in 0..dice.below(3) {
        let shape = if dice.one_in(8) { vec![0] } else { x.shape.clone() };
        let alike = builder.pick(dice, |other| other.shape == shape).filter(|_| !dice.one_in(3));
        parts.extend(alike.or_else(|| create(builder, dice, shape, x.location)));
    }
    let rank = x.shape.len();
    let operation =
        if dice.one_in(2) { Stack { dim: Some(dice.dim(rank + 1)) } } else { Cat { dim: Some(dice.dim(rank)) } };
    builder.step(operation, &parts.iter().collect::<Vec<_>>());
}

/// A shape that broadcasts to this one.
fn narrower(dice: &mut Dice, shape: &[i64]) -> Vec<i64> {
    let skipped = if dice.one_in(3) { dice.below(shape.len() + 1) } else { 0 };
    shape[skipped..].iter().map(|&size| if dice.one_in(5) { 1 } else { size }).collect()
}

fn combine(builder: &mut Builder, dice: &mut Dice, x: &Live) {
    let partner = match dice.below(4) {
        0 => None,
        1 => builder.pick(dice, |other| other.shape == x.shape),
        2 => builder.pick(dice, |other| other.nelement() <= 24),
        _ => {
            let shape = narrower(dice, &x.shape);
            create(builder, dice, shape, x.location)
        }
    };
    let other = partner.map_or_else(|| Operand::Number(dice.pick(&NUMBERS)), |partner| Operand::Name(partner.name));
    let operation = match dice.below(8) {
        0 | 1 => Add { other },
        2 | 3 => Mul { other },
        4 => Gt { other },
        5 => Ge { other },
        6 => Lt { other },
        _ => Le { other },
    };
    builder.step(operation, &[x]);
}

/// Masks stay on the host, where the reference is exact. The mask and the source are new, since PyTorch does not say
/// what a scatter writes if they overlap its target.
fn mask(builder: &mut Builder, dice: &mut Dice, x: &Live) {
    let counting = |shape, dtype| Arange(Creation { shape, dtype: Some(dtype), device: None });
    let mut play = || {
        let numbers = builder.step(counting(narrower(dice, &x.shape), DType::Int64), &[])?;
        let mask =
            builder.step(Ge { other: Operand::Number(Scalar::Int(dice.between(0, 5).into())) }, &[&numbers])?.name;
        if dice.one_in(2) {
            return builder.step(MaskedSelect { mask }, &[x]);
        }
        let source = builder.step(counting(vec![x.nelement()], x.dtype), &[])?.name;
        builder.step(MaskedScatter { mask, source }, &[x])
    };
    if x.location != Location::Cuda {
        play();
    }
}
