//! Which dtypes PyTorch 2.16 has kernels for. It stores every dtype, but computes with only some.

use crate::{DType, Location, Result, dtype::Kind, error::require};

#[derive(Debug, Clone, Copy)]
pub(super) enum Kernel {
    Fill,
    Cast,
    Randn,
    Join,
    Add,
    Mul,
    /// Multiplication by a single value, which takes a path of its own on the host.
    Scale,
    Compare,
    LogicalNot,
    MaskedSelect,
    MaskedScatter,
}

impl Kernel {
    pub fn require(self, dtype: DType, location: Location) -> Result<()> {
        let on_host = location == Location::Cpu;
        let exists = match (self, dtype.kind()) {
            (Self::Join, kind) => {
                if on_host {
                    kind != Kind::Packed
                } else {
                    dtype != DType::Float8E8M0Fnu
                }
            }
            (_, Kind::Packed) => false,
            (Self::Cast, _) => true,
            (Self::Randn, kind) => matches!(kind, Kind::Float | Kind::Complex),
            (Self::MaskedSelect, kind) => kind != Kind::WideUnsigned,
            (Self::Fill, _) => !(on_host && dtype == DType::BComplex32),
            (_, Kind::Complex) if dtype == DType::BComplex32 => false,
            (Self::Compare, Kind::Complex) => false,
            (Self::LogicalNot | Self::MaskedScatter, Kind::Complex) => dtype != DType::Complex32,
            (Self::Mul, Kind::Float8) | (Self::Mul | Self::Scale, Kind::WideUnsigned) => on_host,
            (_, kind) => !matches!(kind, Kind::Float8 | Kind::WideUnsigned),
        };
        require!(
            exists,
            "PyTorch has no {self:?} kernel for {dtype} on the {}",
            if on_host { "host" } else { "device" }
        );
        Ok(())
    }
}
