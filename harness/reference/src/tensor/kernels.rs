//! Which dtypes PyTorch 2.16 has kernels for. It stores every dtype, but computes with only some.

use crate::{DType, Error, Location, Machine, Release, Result, dtype::Kind, error::require};

/// PyTorch promotes in Python there, with rules of its own for the dtypes that have few kernels.
pub(super) const ON_META: &str = "computing on the meta device";

#[derive(Debug, Clone, Copy)]
pub(super) enum Kernel {
    Fill,
    Cast,
    /// A copy within one dtype that is more than a run of bytes.
    Copy,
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

impl Machine {
    pub(super) fn require(&self, kernel: Kernel, dtype: DType, location: Location) -> Result<()> {
        self.require_modelled(dtype)?;
        let exists = match (location.device(), kernel) {
            (Location::Meta, Kernel::Fill | Kernel::Copy) => true,
            (Location::Meta, Kernel::Randn) => dtype.is_floating() || dtype.is_complex(),
            (Location::Meta, Kernel::Cast) => kernel.exists(dtype, true),
            (Location::Meta, _) => true,
            (device, _) => kernel.exists(dtype, device == Location::Cpu),
        };
        require!(exists, "PyTorch has no {kernel:?} kernel for {dtype} on `{}`", location.name());
        Ok(())
    }

    pub(crate) fn require_dtype(&self, dtype: DType) -> Result<()> {
        if dtype == DType::BComplex32 && self.release() < Release::V2_16 {
            return Err(Error::Unmodelled(format!("{dtype} in PyTorch {}, which has no such dtype", self.release())));
        }
        Ok(())
    }

    /// Older releases fail in ways of their own on the dtypes that PyTorch can only store.
    pub(crate) fn require_modelled(&self, dtype: DType) -> Result<()> {
        match (dtype.kind(), self.release()) {
            (Kind::Packed | Kind::SubByte, release @ (Release::V2_8 | Release::V2_11)) => Err(Error::Unmodelled(
                format!("what PyTorch {release} does with {dtype}, beyond storing and viewing it"),
            )),
            _ => Ok(()),
        }
    }
}

impl Kernel {
    fn exists(self, dtype: DType, on_host: bool) -> bool {
        match (self, dtype.kind()) {
            (_, Kind::SubByte) => false,
            (Self::Copy, _) => true,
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
        }
    }
}
