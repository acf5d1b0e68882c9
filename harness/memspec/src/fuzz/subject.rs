//! What a program is about, which decides its device, its moves, and where and of what dtype its tensors are.

use memspec_reference::{DType, Location, Release};
use serde::Serialize;

use super::{Builder, Dice, allocator, models, pinned, sparse, tensors, training};
use crate::case::{Device, Operation};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// Tensors on the host, with their values
    Host,
    /// Tensors on the device, and moves to and from it
    Device,
    /// Layers, repeated and tied
    Models,
    /// Blocks and streams under random settings and a small capacity
    Allocator,
    /// Pinned host memory under random settings
    Pinned,
    /// COO and CSR tensors, and their parts
    Sparse,
    /// Tensors and modules on the meta device
    Meta,
    /// Tensors of int1 to int7 and uint1 to uint7
    SubByte,
    /// Computation, gradients, checkpoints, autocast and optimizers
    Autograd,
}

impl Subject {
    pub(super) fn device(self, dice: &mut Dice, release: Option<Release>) -> Device {
        match self {
            Self::Allocator => allocator::device(dice, release),
            Self::Pinned => pinned::device(dice, release),
            _ => Device { release, ..Device::default() },
        }
    }

    pub(super) fn play(self, builder: &mut Builder, dice: &mut Dice) {
        match self {
            Self::Meta if dice.one_in(24) => {
                // The moves on tensors must not pick it.
                let module = models::build(builder, dice, Location::Meta);
                module.and_then(|module| builder.step(Operation::Del, &[&module]));
            }
            Self::Host | Self::Device | Self::Meta | Self::SubByte => tensors::play(builder, dice),
            Self::Models => models::play(builder, dice),
            Self::Allocator => allocator::play(builder, dice),
            Self::Pinned => pinned::play(builder, dice),
            Self::Sparse => sparse::play(builder, dice),
            Self::Autograd => training::play(builder, dice),
        }
    }

    /// The subject's own place, or one time in `odds` another.
    pub(super) fn location(self, dice: &mut Dice, odds: usize) -> Location {
        use Location::*;
        let (own, others): (_, &[_]) = match self {
            Self::Device => return if dice.one_in(odds) { Cpu } else { Cuda },
            Self::Pinned => (Pinned, &[Cpu, Cpu, Cpu, Cuda, PinnedCuda]),
            Self::Meta => (Meta, &[Cpu, Cpu, Cpu, Cpu, Cpu, Cuda]),
            Self::Sparse => (Cpu, &[Cuda]),
            Self::SubByte => (Cpu, &[Cuda, Cuda, Cuda, Meta, Pinned]),
            Self::Host | Self::Models | Self::Allocator | Self::Autograd => return Cpu,
        };
        dice.maybe(odds, others).unwrap_or(own)
    }

    pub(super) fn dtype(self, dice: &mut Dice) -> DType {
        use DType::*;
        let wants_sub_byte = self == Self::SubByte && !dice.one_in(4);
        if !wants_sub_byte && !dice.one_in(4) {
            return dice.pick(&[Float32, Int64, Float16, BFloat16, Float64, Int32, Int8, UInt8, Bool]);
        }
        let all = DType::NAMES.iter().filter_map(|name| DType::named(name));
        dice.pick(&Vec::from_iter(all.filter(|dtype| dtype.is_sub_byte() == wants_sub_byte)))
    }
}
