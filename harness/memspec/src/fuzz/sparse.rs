//! Moves that make sparse tensors, convert them and take them apart.

use memspec_reference::{DType, Location, Scalar};

use super::{Builder, Dice, builder::Live, tensors};
use crate::case::{Creation, Literal, Operation::*};

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    let kind = dice.below(20);
    // A simulated device holds no values, so what has come back from it cannot be converted.
    let is_readable = |live: &Live| live.location == Location::Cuda || !live.has_been_on_device;
    let Some(x) = builder.pick(dice, |live| live.is_sparse && is_readable(live)).filter(|_| kind > 3) else {
        match dice.below(6) {
            0 | 1 => scattered(builder, dice).and_then(|dense| convert(builder, dice, &dense)),
            2 => builder.pick(dice, is_readable).and_then(|any| convert(builder, dice, &any)),
            3 | 4 => coo(builder, dice),
            _ => csr(builder, dice),
        };
        return;
    };
    let operation = match kind {
        ..=7 => return tensors::play(builder, dice),
        8 | 9 => return drop(convert(builder, dice, &x)),
        10..=13 => dice.pick(&[Values, Values, Indices, CrowIndices, ColIndices]),
        14 | 15 => ToDense,
        16 => Coalesce,
        17 => {
            let (dtype, device) =
                (dice.one_in(2).then(|| builder.subject.dtype(dice)), builder.subject.location(dice, 2));
            To { dtype, device: Some(device), memory_format: None }
        }
        18 => dice.pick(&[Clone { memory_format: None }, Clone { memory_format: None }, Detach, PinMemory]),
        _ => Del,
    };
    builder.step(operation, &[&x]);
}

fn convert(builder: &mut Builder, dice: &mut Dice, x: &Live) -> Option<Live> {
    let operation = if dice.one_in(2) { ToSparseCsr } else { ToSparse { sparse_dim: dice.maybe(3, &[1, 2, 1, 0, 3]) } };
    builder.step(operation, &[x])
}

fn sizes(dice: &mut Dice, rank: usize) -> Vec<i64> {
    (0..rank).map(|_| if dice.one_in(25) { 0 } else { dice.pick(&[3, 2, 1, 4, 5]) }).collect()
}

fn list(numbers: impl IntoIterator<Item = i64>) -> Literal {
    Literal::List(numbers.into_iter().map(|number| Literal::Number(Scalar::Int(number.into()))).collect())
}

/// A host tensor that is mostly zeros.
fn scattered(builder: &mut Builder, dice: &mut Dice) -> Option<Live> {
    let rank = dice.pick(&[2, 2, 2, 1, 3]);
    let (shape, odds) = (sizes(dice, rank), dice.pick(&[3, 2, 8]));
    let values = list((1..=shape.iter().product()).map(|nth| if dice.one_in(odds) { nth } else { 0 }));
    let flat = builder.step(Tensor { values, dtype: Some(builder.subject.dtype(dice)), device: None }, &[])?;
    builder.step(View { shape: Some(shape), dtype: None }, &[&flat])
}

/// The values of `nnz` entries, now and then with dense dimensions, which are added to `shape`.
fn entries(builder: &mut Builder, dice: &mut Dice, shape: &mut Vec<i64>, nnz: i64) -> Option<Live> {
    let rank = dice.pick(&[0, 0, 0, 1, 2]);
    let dense = sizes(dice, rank);
    shape.extend(&dense);
    let (dtype, device) = (Some(builder.subject.dtype(dice)), Some(builder.subject.location(dice, 4)));
    let values = builder.step(Arange(Creation { shape: [vec![nnz], dense].concat(), dtype, device }), &[])?;
    restrided(builder, dice, values)
}

/// The same shape, now and then with gaps or in another order, since a constructor keeps its parts as they are.
fn restrided(builder: &mut Builder, dice: &mut Dice, x: Live) -> Option<Live> {
    match dice.below(8) {
        6 => {
            let pairs = builder.step(Stack { dim: Some(-1) }, &[&x, &x])?;
            builder.step(Index { index: "..., 1".parse().ok()? }, &[&pairs])
        }
        7 => {
            let flipped = builder.step(Transpose { dim0: 0, dim1: -1 }, &[&x])?;
            let packed = builder.step(Contiguous { memory_format: None }, &[&flipped])?;
            builder.step(Transpose { dim0: 0, dim1: -1 }, &[&packed])
        }
        _ => Some(x),
    }
}

/// Its indices are in no order, and may repeat.
fn coo(builder: &mut Builder, dice: &mut Dice) -> Option<Live> {
    let (rank, nnz) = (dice.pick(&[2, 2, 1, 3]), dice.between(0, 6));
    let mut shape = sizes(dice, rank);
    let rows = shape.iter().map(|&size| list((0..nnz).map(|_| dice.between(0, size - 1)))).collect();
    let count = nnz + i64::from(dice.one_in(16));
    let values = entries(builder, dice, &mut shape, count)?;
    let dtype = Some(dice.pick(&[DType::Int64, DType::Int64, DType::Int32]));
    let device = Some(if dice.one_in(16) { Location::Cpu } else { values.location });
    let indices = builder.step(Tensor { values: Literal::List(rows), dtype, device }, &[])?;
    let indices = restrided(builder, dice, indices)?;
    builder.step(SparseCooTensor { shape }, &[&indices, &values])
}

fn csr(builder: &mut Builder, dice: &mut Dice) -> Option<Live> {
    let (mut shape, mut starts, mut columns) = (sizes(dice, 2), vec![0], Vec::new());
    for _ in 0..shape[0] {
        columns.extend((0..shape[1]).filter(|_| dice.one_in(3)));
        starts.push(columns.len() as i64);
    }
    let values = entries(builder, dice, &mut shape, columns.len() as i64)?;
    let (dtype, device) = (Some(dice.pick(&[DType::Int64, DType::Int32])), Some(values.location));
    let starts = builder.step(Tensor { values: list(starts), dtype, device }, &[])?;
    let columns = builder.step(Tensor { values: list(columns), dtype, device }, &[])?;
    builder.step(SparseCsrTensor { shape }, &[&starts, &columns, &values])
}
