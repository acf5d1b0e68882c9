//! Arithmetic, comparisons and negation: broadcasting, type promotion and stride propagation.

use super::{
    Tensor,
    kernels::{Kernel, ON_META},
    values::Values,
};
use crate::{DType, Error, Layout, Location, MemoryFormat, Release, Result, Scalar, layout::broadcast_shapes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Mul,
    Gt,
    Ge,
    Lt,
    Le,
}

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Tensor(&'a Tensor),
    Number(Scalar),
}

/// How much say an operand has in the result's dtype.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Number,
    ZeroDimensional,
    Dimensioned,
}

impl Tensor {
    pub fn binary(&self, operation: Binary, other: Operand) -> Result<Self> {
        let this = Operand::Tensor(self);
        let location = if other.location() == Location::Cpu { self.location() } else { other.location() };
        let reachable = |operand: Operand| operand.location() == location || operand.is_host_scalar();
        if !(reachable(this) && reachable(other)) {
            return Err(self.apart_from(other.location()));
        }
        if location == Location::Meta {
            return self.binary_on_meta(operation, other);
        }

        let common = self.common_dtype(other)?;
        if this.dtype()? != other.dtype()? {
            self.machine().require(Kernel::Cast, this.dtype()?, location)?;
            self.machine().require(Kernel::Cast, other.dtype()?, location)?;
        }
        let layout = Layout::elementwise(&[this.layout_as(common, location)?, other.layout_as(common, location)?])?;
        let holds: Option<fn(&Scalar, &Scalar) -> bool> = match operation {
            Binary::Add | Binary::Mul => None,
            Binary::Gt => Some(Scalar::gt),
            Binary::Ge => Some(Scalar::ge),
            Binary::Lt => Some(Scalar::lt),
            Binary::Le => Some(Scalar::le),
        };
        let result = self.machine().allocate(layout, if holds.is_some() { DType::Bool } else { common }, location)?;
        let kernel = match operation {
            Binary::Add => Kernel::Add,
            Binary::Mul if other.is_single_value() => Kernel::Scale,
            Binary::Mul => Kernel::Mul,
            _ => Kernel::Compare,
        };
        self.machine().require(kernel, common, location)?;

        let Some(holds) = holds else { return Ok(result) };
        let shape = result.layout.shape();
        let (a, b) = (this.values(shape, common)?, other.values(shape, common)?);
        Ok(result.holding(a.zip(b, move |a, b| Scalar::Bool(holds(&a, &b)))))
    }

    fn common_dtype(&self, other: Operand) -> Result<DType> {
        Ok(match Operand::Tensor(self).promote(other)? {
            DType::BComplex32 if self.release() < Release::V2_16 => DType::Complex64,
            common => common,
        })
    }

    fn binary_on_meta(&self, operation: Binary, other: Operand) -> Result<Self> {
        if let Operand::Number(number) = other {
            self.require_on_meta(number)?;
        }
        let operands = [Operand::Tensor(self), other];
        operands.iter().try_for_each(|operand| operand.dtype()?.require_ordinary(ON_META))?;
        let common = self.common_dtype(other)?;
        common.require_ordinary(ON_META)?;
        let layout = on_meta(&operands, common)?;
        let dtype = if matches!(operation, Binary::Add | Binary::Mul) { common } else { DType::Bool };
        self.machine().allocate(layout, dtype, Location::Meta)
    }

    /// PyTorch 2.8 hands a number to a meta kernel as an int64.
    pub(super) fn require_on_meta(&self, number: Scalar) -> Result<()> {
        if self.release() == Release::V2_8 && number.dtype()? == DType::UInt64 {
            return Err(Error::Invalid(format!("{number} overflows an int64")));
        }
        Ok(())
    }

    pub fn logical_not(&self) -> Result<Self> {
        if self.is_meta() {
            self.dtype.require_ordinary(ON_META)?;
            return self.machine().allocate(
                on_meta(&[Operand::Tensor(self)], self.dtype)?,
                DType::Bool,
                Location::Meta,
            );
        }
        let layout = Layout::elementwise(std::slice::from_ref(&self.layout))?;
        let result = self.machine().allocate(layout, DType::Bool, self.location())?;
        self.machine().require(Kernel::LogicalNot, self.dtype, self.location())?;
        Ok(result.holding(self.elements().in_order().map(|value| Ok(Scalar::Bool(!value.is_true())))))
    }
}

/// The layout of a result on the meta device, where operands are first converted, 16-bit floats to float32, and expanded.
fn on_meta(operands: &[Operand], common: DType) -> Result<Layout> {
    let wide = if common.is_floating() { common.promote(DType::Float32)? } else { common };
    let layouts = operands.iter().filter(|operand| !operand.is_host_scalar());
    let layouts = layouts.map(|operand| operand.layout_as(wide, Location::Cpu)).collect::<Result<Vec<_>>>()?;
    let shape = layouts.iter().try_fold(vec![], |shape, layout| broadcast_shapes(&shape, layout.shape()))?;
    Layout::elementwise_on_meta(&layouts.iter().map(|layout| layout.expand(&shape)).collect::<Result<Vec<_>>>()?)
}

impl Operand<'_> {
    fn is_host_scalar(self) -> bool {
        self.location() == Location::Cpu && self.standing() < Standing::Dimensioned
    }

    fn location(self) -> Location {
        match self {
            Self::Tensor(tensor) => tensor.location(),
            Self::Number(_) => Location::Cpu,
        }
    }

    fn standing(self) -> Standing {
        match self {
            Self::Tensor(tensor) if tensor.layout.rank() > 0 => Standing::Dimensioned,
            Self::Tensor(_) => Standing::ZeroDimensional,
            Self::Number(_) => Standing::Number,
        }
    }

    fn dtype(self) -> Result<DType> {
        match self {
            Self::Tensor(tensor) => Ok(tensor.dtype),
            Self::Number(number) => number.dtype(),
        }
    }

    fn is_single_value(self) -> bool {
        match self {
            Self::Tensor(tensor) => tensor.layout.dims().all(|(size, stride)| size == 1 || (size > 0 && stride == 0)),
            Self::Number(_) => true,
        }
    }

    /// `torch.result_type`.
    fn promote(self, other: Self) -> Result<DType> {
        let (a, b) = (self.dtype()?, other.dtype()?);
        match self.standing().cmp(&other.standing()) {
            std::cmp::Ordering::Equal => a.promote(b),
            std::cmp::Ordering::Greater => a.promote_with_lesser(b),
            std::cmp::Ordering::Less => b.promote_with_lesser(a),
        }
    }

    /// The layout that the kernel sees. Device kernels convert as they read, but the host converts into a copy first.
    fn layout_as(self, dtype: DType, location: Location) -> Result<Layout> {
        match self {
            Self::Tensor(tensor) if tensor.dtype != dtype && location == Location::Cpu => {
                tensor.layout.like(MemoryFormat::Preserve)
            }
            Self::Tensor(tensor) => Ok(tensor.layout.clone()),
            Self::Number(_) => Layout::contiguous(&[]),
        }
    }

    fn values(self, shape: &[i64], dtype: DType) -> Result<Values> {
        Ok(match self {
            Self::Tensor(tensor) => tensor.elements().expand(shape)?.cast(tensor.release(), tensor.dtype, dtype),
            Self::Number(number) => Values::Uniform(number.cast(dtype)),
        })
    }
}
