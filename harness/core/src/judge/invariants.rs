//! What holds after every step on every target. An invariant is tested only if the target reports its facts.

use memspec_reference::allocator::BLOCK_SIZE;

use super::bindings::Bindings;
use crate::{
    case::{Call, Product},
    fact::{Fact, Fact::*, Facts, Value},
    level::Level,
    report::{Cause, Failure},
    target::Answer,
    units::grouped,
};

/// In each pair, the first is at most the second.
const ORDERED: [(Fact, Fact); 7] = [
    (Requested, Active),
    (Allocated, Active),
    (Active, Reserved),
    (Allocated, PeakAllocated),
    (Reserved, PeakReserved),
    (PinnedAllocated, PinnedReserved),
    (StorageNbytes, BlockSize),
];

pub(super) fn figures(facts: &Facts, nothing_is_bound: bool, level: Level) -> impl Iterator<Item = Failure> {
    let named = [
        ("nelement is the product of the shape", nelement(facts)),
        ("nbytes = nelement x element_size", nbytes(facts)),
        ("a view lies inside its storage", inside_storage(facts)),
        (
            "blocks are rounded to the block size",
            [BlockSize, Allocated].into_iter().filter(|&fact| level.holds(fact)).find_map(|fact| rounded(facts, fact)),
        ),
        ("nothing stays allocated once every name is dropped", nothing_is_bound.then(|| leak(facts)).flatten()),
    ];
    let ordered = ORDERED.into_iter().filter_map(|(lesser, greater)| {
        let (a, b) = (facts.number(lesser)?, facts.number(greater)?);
        (a > b)
            .then(|| broken(&format!("{lesser} <= {greater}"), format!("{} is more than {}", grouped(a), grouped(b))))
    });
    named.into_iter().filter_map(|(invariant, problem)| Some(broken(invariant, problem?))).chain(ordered)
}

/// A library may take less than PyTorch, but not less than the storages that it has itself reported.
pub(super) fn counted(fact: Fact, found: &Value, bindings: &Bindings) -> Option<Failure> {
    let named = bindings.bytes_in(match fact {
        Allocated | PeakAllocated => Requested,
        PeakHostAllocated => HostAllocated,
        other => other,
    });
    let problem = || format!("{fact} is {found}, and they have {}", grouped(named as i128));
    matches!(*found, Value::Number(bytes) if u128::from(bytes) < named)
        .then(|| broken("the live storages are counted", problem()))
}

/// `bindings` are those from before the step. Who shares a storage of no bytes cannot be observed, and nor can a copy that
/// shares its input's until one of them is written.
pub(super) fn sharing(call: &Call, answer: &Answer, bindings: &Bindings, level: Level) -> Option<Failure> {
    if !level.is_exact() && answer.facts.number(StorageNbytes) == Some(0) {
        return None;
    }
    if call.operation.writes() {
        let written = call.of.first().filter(|_| !level.is_exact() && answer.facts.number(Nelement) != Some(0))?;
        let copy = bindings.copy_sharing_with(written)?;
        return Some(broken("a write reaches no copy", format!("{copy} is on {written}'s storage")));
    }
    let (out, product) = (call.out.as_ref()?, call.operation.product());
    let is_an_inputs = |storage| call.of.iter().any(|input| bindings.storages_of(input).contains(&storage));
    answer.storages().into_iter().find_map(|storage| match product {
        Product::Any => None,
        Product::View | Product::ViewOrCopy if is_an_inputs(storage) => None,
        Product::Fresh
            if !level.is_exact() && call.inputs().any(|input| bindings.storages_of(input).contains(&storage)) =>
        {
            None
        }
        Product::View => {
            // A sparse base has several storages, and PyTorch copies them for most of its views.
            let base = call.of.first().filter(|base| bindings.storages_of(base).len() == 1)?;
            Some(broken("a view shares its base's storage", format!("{out} is not on {base}'s")))
        }
        _ => {
            let holder = bindings.holders(storage).next()?;
            Some(broken("a copy has a storage of its own", format!("{out} is on {holder}'s")))
        }
    })
}

fn broken(invariant: &str, problem: String) -> Failure {
    Failure {
        invariant: Some(invariant.into()),
        ..Failure::new(Cause::Invariant, format!("invariant broken, {invariant}: {problem}"))
    }
}

fn nelement(facts: &Facts) -> Option<String> {
    let (shape, count) = (facts.integers(Shape)?, facts.number(Nelement)?);
    let product = shape.iter().fold(1_i128, |product, &size| product.saturating_mul(size.into()));
    (product != count.into()).then(|| format!("{shape:?} does not have {} elements", grouped(count)))
}

fn nbytes(facts: &Facts) -> Option<String> {
    let (nbytes, count, size) = (facts.number(Nbytes)?, facts.number(Nelement)?, facts.number(ElementSize)?);
    (count.checked_mul(size) != Some(nbytes)).then(|| format!("{} is not {} x {size}", grouped(nbytes), grouped(count)))
}

/// Strides may be negative, since other libraries allow that.
fn inside_storage(facts: &Facts) -> Option<String> {
    let shape = facts.integers(Shape).filter(|shape| !shape.contains(&0))?;
    let (size, held) = (i128::from(facts.number(ElementSize)?), facts.number(StorageNbytes)?);
    let mut first = i128::from(facts.number(Offset)?);
    let mut last = first;
    for (&length, &stride) in shape.iter().zip(facts.integers(Strides)?) {
        let reach = (i128::from(length) - 1) * i128::from(stride);
        let end = if reach < 0 { &mut first } else { &mut last };
        *end = end.saturating_add(reach);
    }
    let (start, end) = (first.saturating_mul(size), last.saturating_add(1).saturating_mul(size));
    (start < 0 || end > held.into())
        .then(|| format!("it spans bytes {} to {} of {}", grouped(start), grouped(end), grouped(held)))
}

fn rounded(facts: &Facts, fact: Fact) -> Option<String> {
    let bytes = facts.number(fact).filter(|bytes| bytes % BLOCK_SIZE != 0)?;
    Some(format!("{fact} is {}, not a multiple of {BLOCK_SIZE}", grouped(bytes)))
}

/// `active` and `requested` may stay above 0, for blocks that a stream still uses, so `allocated` is believed first.
fn leak(facts: &Facts) -> Option<String> {
    let left =
        |fact| facts.number(fact).filter(|&bytes| bytes > 0).map(|bytes| format!("{fact} is {}", grouped(bytes)));
    let on_device = if facts.number(Allocated).is_some() { Allocated } else { Requested };
    [on_device, HostAllocated, PinnedAllocated].into_iter().find_map(left)
}
