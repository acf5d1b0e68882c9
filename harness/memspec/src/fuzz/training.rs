//! Moves that compute, run backward passes and step optimizers.

use memspec_reference::{
    DType, Location, Scalar,
    nn::{Entry, Layer, Sizes},
};

use super::{Builder, Dice, builder::Live, views};
use crate::{
    case::{
        Call, Creation, Operand,
        Operation::{self, *},
        Reduction,
    },
    fact::About,
};

/// A larger tensor is only looked at, so that sizes cannot snowball.
const MAX_INPUT: i64 = 20_000;
/// Blocks come in multiples of 512 bytes, so some tensors must be larger than that.
const SIZES: [i64; 8] = [2, 1, 3, 4, 8, 16, 24, 40];

pub(super) fn play(builder: &mut Builder, dice: &mut Dice) {
    let kind = dice.below(32);
    let Some(x) = operand(builder, dice).filter(|_| kind > 0) else {
        let shape = (0..dice.pick(&[2, 1, 2, 3, 3, 4, 0])).map(|_| dice.pick(&SIZES)).collect();
        let (dtype, location) = (dtype(dice), dice.pick(&[Location::Cpu, Location::Cuda, Location::Cuda]));
        return drop(create(builder, dice, shape, dtype, location));
    };
    match kind {
        ..=16 => drop(compute(builder, dice, &x)),
        17..=21 => backward(builder, dice, &x),
        22 | 23 => {
            let autocast = Autocast { device: x.location, dtype: dice.maybe(2, &[DType::BFloat16, DType::Float16]) };
            builder.step(dice.pick(&[autocast.clone(), autocast, NoGrad]), &[]);
            (0..dice.between(1, 3)).try_fold(x, |x, _| compute(builder, dice, &x));
            builder.step(End, &[]);
        }
        24 | 25 => checkpoint(builder, dice, &x),
        26 | 27 => optimize(builder, dice, &x),
        28 => drop(builder.step(dice.pick(&[Grad, ZeroGrad, RequiresGrad { requires_grad: None }]), &[&x])),
        29 if x.location == Location::Cuda => drop(builder.step(ResetPeaks, &[])),
        // Facts of storages are asked after each step, and a lazy library would have none between these two.
        30 if dice.one_in(4) => [Lazy, Eval].into_iter().for_each(|operation| drop(builder.step(operation, &[]))),
        _ => drop(builder.pick(dice, |_| true).map(|any| builder.step(Del, &[&any]))),
    }
}

fn operand(builder: &Builder, dice: &mut Dice) -> Option<Live> {
    builder.pick(dice, |live| live.about == About::Tensor && live.dtype.is_floating() && live.nelement() <= MAX_INPUT)
}

fn dtype(dice: &mut Dice) -> DType {
    dice.maybe(3, &[DType::BFloat16, DType::Float16, DType::Float64]).unwrap_or(DType::Float32)
}

fn create(builder: &mut Builder, dice: &mut Dice, shape: Vec<i64>, dtype: DType, location: Location) -> Option<Live> {
    let new = builder.step(Ones(Creation { shape, dtype: Some(dtype), device: Some(location) }), &[])?;
    if !dice.one_in(4) {
        builder.step(RequiresGrad { requires_grad: None }, &[&new]);
    }
    Some(new)
}

/// A tensor of that shape to go with `x`: one that is there, a new one, or a new one that lies another way.
fn partner(builder: &mut Builder, dice: &mut Dice, x: &Live, mut shape: Vec<i64>) -> Option<String> {
    let suits = |live: &Live| {
        (live.about, &live.shape, live.dtype, live.location) == (About::Tensor, &shape, x.dtype, x.location)
    };
    if let Some(live) = builder.pick(dice, suits).filter(|_| dice.one_in(2)) {
        return Some(live.name);
    }
    let (rank, dtype) = (shape.len(), if dice.one_in(12) { dtype(dice) } else { x.dtype });
    let (dim0, dim1) = (dice.below(rank), dice.below(rank));
    let view = (dim0 != dim1 && dice.one_in(2)).then(|| {
        shape.swap(dim0, dim1);
        Transpose { dim0: dim0 as i64, dim1: dim1 as i64 }
    });
    let new = create(builder, dice, shape, dtype, x.location)?;
    view.map_or(Some(new.clone()), |view| builder.step(view, &[&new])).map(|live| live.name)
}

/// A shape that broadcasts with this one.
fn narrower(dice: &mut Dice, shape: &[i64]) -> Vec<i64> {
    let kept = &shape[if dice.one_in(3) { dice.below(shape.len() + 1) } else { 0 }..];
    kept.iter().map(|&size| if dice.one_in(5) { 1 } else { size }).collect()
}

/// Half of the time the result takes the input's name, so that only the graph can keep the input.
fn compute(builder: &mut Builder, dice: &mut Dice, x: &Live) -> Option<Live> {
    let (operation, of) = choose(builder, dice, x)?;
    let of = Vec::from_iter(of.iter());
    match operation.has_result() && dice.one_in(2) {
        true => builder.step_into(Some(x.name.clone()), operation, &of),
        false => builder.step(operation, &of),
    }
}

/// With its `of`. It first adds the steps that make its other inputs.
fn choose(builder: &mut Builder, dice: &mut Dice, x: &Live) -> Option<(Operation, Vec<Live>)> {
    let (rank, last) = (x.shape.len(), x.shape.last().copied().unwrap_or(1));
    let zeros = |shape: Vec<i64>| Zeros(Creation { shape, dtype: Some(DType::Int64), device: Some(x.location) });
    let operation = match dice.below(30) {
        0 | 29 => dice.pick(&[Relu, Exp, Gelu, Relu, Exp, Gelu, ReluInPlace, ExpInPlace]),
        1..=4 => {
            let (mut batch, columns) = (narrower(dice, &x.shape[..rank.saturating_sub(2)]), dice.pick(&SIZES));
            batch.splice(..0, dice.maybe(4, &[2, 3, 1]));
            let shape = dice.pick(&[vec![last, columns], [&batch[..], &[last, columns]].concat(), vec![last]]);
            Matmul { other: partner(builder, dice, x, shape)? }
        }
        5 | 6 => {
            let dims = [Sizes::All(dice.dim(rank)), Sizes::Each(vec![dice.dim(rank), dice.dim(rank)])];
            let over = Reduction { dim: dice.maybe(2, &dims), keepdim: dice.maybe(3, &[true]) };
            dice.pick(&[Sum(over.clone()), Mean(over)])
        }
        7 | 8 => Softmax { dim: dice.dim(rank) },
        9 => Dropout { p: dice.maybe(2, &[0.1, 0.0]), training: dice.maybe(6, &[false]) },
        10 | 11 => {
            let normalized_shape = x.shape[rank.saturating_sub(dice.pick(&[1, 1, 2]))..].to_vec();
            let mut own = || if dice.one_in(4) { None } else { partner(builder, dice, x, normalized_shape.clone()) };
            LayerNorm { weight: own(), bias: own(), normalized_shape }
        }
        12 if rank == 2 => {
            let indices = builder.step(zeros((0..dice.below(3)).map(|_| dice.pick(&SIZES)).collect()), &[])?;
            return Some((Embedding { weight: x.name.clone() }, vec![indices]));
        }
        13 if rank == 2 => CrossEntropy { target: builder.step(zeros(vec![x.shape[0]]), &[])?.name },
        12..=17 if rank == 4 => {
            let shape = vec![x.shape[0], x.shape[1], dice.pick(&SIZES), last];
            let (key, value) = (partner(builder, dice, x, shape.clone())?, partner(builder, dice, x, shape)?);
            ScaledDotProductAttention { key, value, is_causal: dice.maybe(2, &[true]) }
        }
        12..=15 => Forward { module: module(builder, dice, x)?.name },
        16..=21 => {
            let shape = narrower(dice, &x.shape);
            let name = partner(builder, dice, x, shape)?;
            let other = if dice.one_in(4) { Operand::Number(Scalar::Float(0.5)) } else { Operand::Name(name.clone()) };
            match dice.below(9) {
                ..=2 => Add { other },
                3..=5 => Mul { other },
                6 => AddInPlace { other },
                7 => MulInPlace { other },
                _ => CopyInPlace { source: name },
            }
        }
        22 => {
            let (dim, name) = (Some(dice.dim(rank)), partner(builder, dice, x, x.shape.clone())?);
            return Some((dice.pick(&[Cat { dim }, Stack { dim }]), vec![x.clone(), builder.named(&name)?]));
        }
        23 => {
            let to = To {
                dtype: Some(dtype(dice)),
                device: dice.maybe(4, &[Location::Cpu, Location::Cuda]),
                memory_format: None,
            };
            dice.pick(&[to.clone(), to, Clone { memory_format: None }, Contiguous { memory_format: None }])
        }
        _ => views::view(dice, x, builder.subject),
    };
    Some((operation, vec![x.clone()]))
}

fn module(builder: &mut Builder, dice: &mut Dice, x: &Live) -> Option<Live> {
    let mut width = *x.shape.last()?;
    let layer = |_| match dice.below(8) {
        ..=3 => {
            let out_features = dice.pick(&SIZES);
            Layer::Linear {
                in_features: std::mem::replace(&mut width, out_features),
                out_features,
                bias: !dice.one_in(4),
            }
        }
        4 => Layer::LayerNorm { normalized_shape: Sizes::All(width), eps: None, elementwise_affine: true, bias: true },
        _ => {
            let relu = Layer::ReLU { inplace: dice.maybe(2, &[true]) };
            dice.pick(&[relu, Layer::GELU {}, Layer::Dropout { p: None }, Layer::Softmax { dim: -1 }])
        }
    };
    let layers =
        (0..=builder.next_id % 3).map(layer).map(|layer| Entry { layer: Some(layer), ..Entry::default() }).collect();
    builder.step(Module { layers, dtype: Some(x.dtype), device: Some(x.location) }, &[])
}

/// Mostly of a tensor that has a graph.
fn backward(builder: &mut Builder, dice: &mut Dice, any: &Live) {
    let x = &builder.pick(dice, |live| live.requires_grad).filter(|_| !dice.one_in(16)).unwrap_or(any.clone());
    let (retain_graph, all) = (dice.maybe(4, &[true]), Reduction { dim: None, keepdim: None });
    if dice.one_in(3) {
        let gradient = partner(builder, dice, x, x.shape.clone());
        builder.step(Backward { gradient, retain_graph }, &[x]);
    } else if let Some(loss) = builder.step(dice.pick(&[Sum(all.clone()), Mean(all)]), &[x]) {
        builder.step(Backward { gradient: None, retain_graph }, &[&loss]);
    }
    if let Some(leaf) = builder.pick(dice, |live| live.is_leaf).filter(|_| dice.one_in(3)) {
        builder.step(Grad, &[&leaf]);
    }
}

/// Each step suits the input's shape. One that does not suit the step before it makes the whole a refusal.
fn checkpoint(builder: &mut Builder, dice: &mut Dice, x: &Live) {
    let (out, mut of, mut steps) = (builder.new_name() + "c", vec![x.clone()], Vec::<Call>::new());
    for _ in 0..dice.between(1, 4) {
        let chosen = choose(builder, dice, x).filter(|(operation, of)| operation.has_result() && of[0].name == x.name);
        let Some((operation, inputs)) = chosen else { continue };
        let mut call =
            Call { out: Some(out.clone()), of: inputs.into_iter().map(|live| live.name).collect(), operation };
        for name in call.inputs() {
            of.extend(builder.named(name).filter(|_| of.iter().all(|live| live.name != *name)));
        }
        if !steps.is_empty() {
            call.of[0].clone_from(&out);
        }
        steps.push(call);
    }
    if !steps.is_empty() {
        builder.step_into(Some(out), ActivationCheckpoint { steps }, &Vec::from_iter(&of));
    }
}

fn optimize(builder: &mut Builder, dice: &mut Dice, x: &Live) {
    let old = builder.pick(dice, |live| live.about == About::Optimizer).filter(|_| dice.one_in(2));
    let optimizer = old.or_else(|| {
        let owner = builder.pick(dice, |live| live.about == About::Module || live.is_leaf).unwrap_or(x.clone());
        let other =
            builder.pick(dice, |live| live.is_leaf && live.location == owner.location && live.name != owner.name);
        let adamw = Adamw { lr: None, foreach: dice.maybe(3, &[false, true]), fused: dice.maybe(4, &[true]) };
        let sgd = Sgd { lr: None, momentum: dice.maybe(2, &[0.9]) };
        builder.step(dice.pick(&[adamw.clone(), adamw, sgd]), &Vec::from_iter([&owner].into_iter().chain(&other)))
    });
    let Some(optimizer) = optimizer else { return };
    builder.step(Step, &[&optimizer]);
    if dice.one_in(2) {
        builder.step(ZeroGrad, &[&optimizer]);
    }
}
