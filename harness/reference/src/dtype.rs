//! Element types, their names and how they promote.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

/// The families of dtypes that PyTorch treats alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Integer,
    /// `uint16` to `uint64`, which have few kernels.
    WideUnsigned,
    Float,
    Float8,
    /// Two 4-bit floats in a byte, which PyTorch stores but cannot compute with.
    Packed,
    /// `int1` to `uint7`, a byte to each element. PyTorch can only zero them and copy runs of their bytes.
    SubByte,
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $(| $alias:literal)*, $bytes:literal, $kind:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType { $($variant),* }

        impl DType {
            /// PyTorch's name for each dtype.
            pub const NAMES: &[&str] = &[$($name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// Bytes per element.
            pub fn size(self) -> i64 {
                match self { $(Self::$variant => $bytes),* }
            }

            pub(crate) fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind),* }
            }

            /// Finds a dtype by name or alias, in any case, with or without `torch.`.
            pub fn named(name: &str) -> Option<Self> {
                let name = name.to_ascii_lowercase();
                match name.strip_prefix("torch.").unwrap_or(&name) {
                    $($name $(| $alias)* => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

dtypes! {
    Bool "bool", 1, Bool;
    UInt8 "uint8", 1, Integer;
    Int8 "int8", 1, Integer;
    Int16 "int16" | "short", 2, Integer;
    Int32 "int32" | "int", 4, Integer;
    Int64 "int64" | "long", 8, Integer;
    UInt16 "uint16", 2, WideUnsigned;
    UInt32 "uint32", 4, WideUnsigned;
    UInt64 "uint64", 8, WideUnsigned;
    Float16 "float16" | "half" | "fp16", 2, Float;
    BFloat16 "bfloat16" | "bf16", 2, Float;
    Float32 "float32" | "float" | "fp32", 4, Float;
    Float64 "float64" | "double" | "fp64", 8, Float;
    Float8E4M3Fn "float8_e4m3fn", 1, Float8;
    Float8E4M3Fnuz "float8_e4m3fnuz", 1, Float8;
    Float8E5M2 "float8_e5m2", 1, Float8;
    Float8E5M2Fnuz "float8_e5m2fnuz", 1, Float8;
    Float8E8M0Fnu "float8_e8m0fnu", 1, Float8;
    Float4E2M1FnX2 "float4_e2m1fn_x2", 1, Packed;
    Complex32 "complex32" | "chalf", 4, Complex;
    BComplex32 "bcomplex32", 4, Complex;
    Complex64 "complex64" | "cfloat", 8, Complex;
    Complex128 "complex128" | "cdouble", 16, Complex;
    Int1 "int1", 1, SubByte;
    Int2 "int2", 1, SubByte;
    Int3 "int3", 1, SubByte;
    Int4 "int4", 1, SubByte;
    Int5 "int5", 1, SubByte;
    Int6 "int6", 1, SubByte;
    Int7 "int7", 1, SubByte;
    UInt1 "uint1", 1, SubByte;
    UInt2 "uint2", 1, SubByte;
    UInt3 "uint3", 1, SubByte;
    UInt4 "uint4", 1, SubByte;
    UInt5 "uint5", 1, SubByte;
    UInt6 "uint6", 1, SubByte;
    UInt7 "uint7", 1, SubByte;
}

/// Each complex dtype beside the dtype of its two parts.
const COMPLEX_PARTS: [(DType, DType); 4] = [
    (DType::Complex32, DType::Float16),
    (DType::BComplex32, DType::BFloat16),
    (DType::Complex64, DType::Float32),
    (DType::Complex128, DType::Float64),
];

impl DType {
    /// `torch.get_default_dtype()`.
    pub const DEFAULT: Self = Self::Float32;

    pub fn is_floating(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::Float8 | Kind::Packed)
    }

    pub fn is_complex(self) -> bool {
        self.kind() == Kind::Complex
    }

    /// Whether it is one of `int1` to `int7` and `uint1` to `uint7`.
    pub fn is_sub_byte(self) -> bool {
        self.kind() == Kind::SubByte
    }

    /// Refuses to guess at `what` for a dtype that has few kernels.
    pub(crate) fn require_ordinary(self, what: &str) -> Result<()> {
        match self.kind() {
            Kind::Bool | Kind::Integer | Kind::Float => Ok(()),
            Kind::Complex if self.size() >= 8 => Ok(()),
            _ => Err(Error::Unmodelled(format!("{what} with {self}"))),
        }
    }

    /// The dtype of a complex number's parts; any other dtype is its own.
    pub(crate) fn real(self) -> Self {
        COMPLEX_PARTS.iter().find(|(complex, _)| *complex == self).map_or(self, |&(_, part)| part)
    }

    fn complex(self) -> Result<Self> {
        let pair = COMPLEX_PARTS.iter().find(|(_, part)| *part == self);
        pair.map(|&(complex, _)| complex).ok_or_else(|| Error::Invalid(format!("{self} has no complex counterpart")))
    }

    /// `torch.promote_types`.
    pub fn promote(self, other: Self) -> Result<Self> {
        use Kind::*;
        let wider = if self.size() > other.size() { self } else { other };
        match (self.kind(), other.kind()) {
            _ if self == other => Ok(self),
            (Float | Packed, WideUnsigned) => Ok(self),
            (WideUnsigned, Float | Packed) => Ok(other),
            (Float | Packed, SubByte) if other.name().starts_with('u') => Ok(self),
            (SubByte, Float | Packed) if self.name().starts_with('u') => Ok(other),
            (Float8 | Packed | WideUnsigned | SubByte, _) | (_, Float8 | Packed | WideUnsigned | SubByte) => {
                Err(Error::Invalid(format!("{self} and {other} have no common dtype")))
            }
            (Complex, _) | (_, Complex) => self.real().promote(other.real())?.complex(),
            (_, Bool) | (Float, Integer) => Ok(self),
            (Bool, _) | (Integer, Float) => Ok(other),
            _ if self.size() != other.size() => Ok(wider),
            // Two dtypes of one size, neither of which holds the other.
            (Integer, Integer) => Ok(Self::Int16),
            (Float, Float) => Ok(Self::Float32),
        }
    }

    /// Promotes with an operand of lower standing (a 0-dimensional tensor or a number), which counts only if it is of
    /// a higher category: bool, integer, floating, complex.
    pub(crate) fn promote_with_lesser(self, lesser: Self) -> Result<Self> {
        match () {
            _ if self.is_complex() => Ok(self),
            _ if lesser.is_complex() && self.is_floating() => self.complex(),
            _ if lesser.is_complex() => Ok(lesser),
            _ if self.is_floating() => Ok(self),
            _ if self == Self::Bool || lesser.is_floating() => self.promote(lesser),
            _ => Ok(self),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for DType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for DType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, Self::NAMES))
    }
}
