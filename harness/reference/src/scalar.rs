//! Single values, and what becomes of them in each dtype.

use std::{cmp::Ordering, fmt, ops::RangeInclusive};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{DType, Error, Release, Result, dtype::Kind, error::require};

/// A Python number. No operation makes an imaginary part, so a complex element is held as its real part.
#[derive(Debug, Clone, Copy)]
pub enum Scalar {
    Bool(bool),
    Int(i128),
    Float(f64),
}

impl Scalar {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.to_f64() != 0.0
    }

    /// The dtype that the number has as an operand.
    pub(crate) fn dtype(self) -> Result<DType> {
        match self {
            Self::Bool(_) => Ok(DType::Bool),
            Self::Int(value) if i64::try_from(value).is_ok() => Ok(DType::Int64),
            Self::Int(value) if u64::try_from(value).is_ok() => Ok(DType::UInt64),
            Self::Int(value) => Err(Error::Invalid(format!("{value} overflows a 64-bit integer"))),
            Self::Float(_) => Ok(DType::DEFAULT),
        }
    }

    /// The value after `Tensor.to(dtype)`: integers wrap around and floats round to even.
    pub fn cast(self, dtype: DType) -> Result<Self> {
        match (dtype.kind(), self) {
            (Kind::Bool, _) => Ok(Self::Bool(self.is_true())),
            (Kind::Packed | Kind::SubByte, _) => Err(Error::UndefinedValues),
            (Kind::Integer | Kind::WideUnsigned, _) => self.wrap(dtype).map(Self::Int),
            _ if dtype.real() == DType::Float64 => Ok(Self::Float(self.to_f64())),
            // Narrower floats are reached by way of float32, so they round twice.
            (_, Self::Int(value)) => Ok(Self::Float(round(value as f32, dtype))),
            _ => Ok(Self::Float(round(self.to_f64() as f32, dtype))),
        }
    }

    /// As [`Self::cast`]. Older releases make a NaN of what rounds past the greatest `float8_e4m3fn`.
    pub(crate) fn cast_in(self, release: Release, dtype: DType) -> Result<Self> {
        const HALFWAY_PAST_GREATEST: f32 = 464.0;
        let overflows = dtype == DType::Float8E4M3Fn && (self.to_f64() as f32).abs() > HALFWAY_PAST_GREATEST;
        if overflows && release < Release::V2_16 { Ok(Self::Float(f64::NAN)) } else { self.cast(dtype) }
    }

    fn wrap(self, dtype: DType) -> Result<i128> {
        let range = integer_range(dtype);
        let whole = match self {
            Self::Bool(value) => i128::from(value),
            Self::Int(value) => value,
            Self::Float(value) => {
                // Processors convert through a 32-bit or wider register, and differ on what does not fit it.
                let whole = value as i128;
                let portable = value.is_finite() && (range.contains(&whole) || i32::try_from(whole).is_ok());
                portable.then_some(whole).ok_or(Error::UndefinedValues)?
            }
        };
        let span = range.end() - range.start() + 1;
        Ok(whole.wrapping_sub(*range.start()).rem_euclid(span) + range.start())
    }

    /// Refuses a number that is too large for the dtype, as PyTorch does where it stores one.
    pub(crate) fn require_fit(self, dtype: DType, release: Release) -> Result<()> {
        self.dtype()?;
        let fits = match (dtype.kind(), self) {
            (Kind::Bool | Kind::Packed | Kind::SubByte, _) | (_, Self::Bool(_)) => true,
            (Kind::Integer | Kind::WideUnsigned, _) => {
                let (min, max) = integer_range(dtype).into_inner();
                match self {
                    // A negative integer may wrap around into an unsigned dtype.
                    Self::Int(value) => (min.min(-max)..=max).contains(&value),
                    // A fraction past the greatest integer was refused before it came to be dropped.
                    _ if release < Release::V2_16 => (min as f64..=max as f64).contains(&self.to_f64()),
                    _ => (min as f64..(max + 1) as f64).contains(&self.to_f64()),
                }
            }
            (_, Self::Float(value)) if value < 0.0 && FloatFormat::of(dtype).is_exponent_only() => false,
            _ => FloatFormat::of(dtype).holds(self.to_f64()),
        };
        require!(fits, "{self} cannot be converted to {dtype} without overflow");
        Ok(())
    }
}

fn integer_range(dtype: DType) -> RangeInclusive<i128> {
    let span = 1 << (8 * dtype.size());
    let unsigned = dtype == DType::UInt8 || dtype.kind() == Kind::WideUnsigned;
    if unsigned { 0..=span - 1 } else { -span / 2..=span / 2 - 1 }
}

struct FloatFormat {
    mantissa_bits: i32,
    /// The exponent of the smallest normal number.
    min_exponent: i32,
    max: f64,
    /// What a larger number becomes.
    overflow: f64,
}

impl FloatFormat {
    fn of(dtype: DType) -> Self {
        let (mantissa_bits, min_exponent, max, overflow) = match dtype.real() {
            DType::Float16 => (10, -14, 65504.0, f64::INFINITY),
            DType::BFloat16 => (7, -126, 255.0 * 2f64.powi(120), f64::INFINITY),
            DType::Float32 => (23, -126, f32::MAX.into(), f64::INFINITY),
            DType::Float8E4M3Fn => (3, -6, 448.0, 448.0),
            DType::Float8E4M3Fnuz => (3, -7, 240.0, f64::NAN),
            DType::Float8E5M2 => (2, -14, 57344.0, f64::INFINITY),
            DType::Float8E5M2Fnuz => (2, -15, 57344.0, f64::NAN),
            DType::Float8E8M0Fnu => (0, -127, 2f64.powi(127), f64::NAN),
            _ => (52, -1022, f64::MAX, f64::INFINITY),
        };
        Self { mantissa_bits, min_exponent, max, overflow }
    }

    /// A format with no mantissa is a bare exponent: it has no sign and no zero.
    fn is_exponent_only(&self) -> bool {
        self.mantissa_bits == 0
    }

    fn holds(&self, value: f64) -> bool {
        value.is_nan() || value.abs() <= self.max || value.abs() == self.overflow
    }
}

fn round(value: f32, dtype: DType) -> f64 {
    let format = FloatFormat::of(dtype);
    let magnitude = f64::from(value.abs());
    let exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
    let step = 2f64.powi(exponent.clamp(format.min_exponent, 128) - format.mantissa_bits);
    let nearest = (magnitude / step).round_ties_even() * step;
    let rounded = if nearest > format.max { format.overflow } else { nearest };
    match format.is_exponent_only() {
        true if rounded == 0.0 => step,
        true => rounded,
        false => rounded.copysign(value.into()),
    }
}

/// Numbers compare by value, whatever their type: `True == 1 == 1.0`.
impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            _ => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// JSON has no such numbers, so they travel as text, in YAML's spelling.
const NOT_FINITE: [(&str, f64); 3] = [(".inf", f64::INFINITY), ("-.inf", f64::NEG_INFINITY), (".nan", f64::NAN)];

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Int(value) => serializer.serialize_i128(value),
            Self::Float(value) => {
                match NOT_FINITE.iter().find(|(_, special)| *special == value || (special.is_nan() && value.is_nan())) {
                    Some((text, _)) => serializer.serialize_str(text),
                    None => serializer.serialize_f64(value),
                }
            }
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Number;
        impl de::Visitor<'_> for Number {
            type Value = Scalar;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number")
            }
            fn visit_bool<E>(self, value: bool) -> Result<Scalar, E> {
                Ok(Scalar::Bool(value))
            }
            fn visit_i64<E>(self, value: i64) -> Result<Scalar, E> {
                Ok(Scalar::Int(value.into()))
            }
            fn visit_u64<E>(self, value: u64) -> Result<Scalar, E> {
                Ok(Scalar::Int(value.into()))
            }
            fn visit_i128<E>(self, value: i128) -> Result<Scalar, E> {
                Ok(Scalar::Int(value))
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Scalar, E> {
                let special = NOT_FINITE.iter().find(|(spelling, _)| *spelling == text);
                special
                    .map(|&(_, value)| Scalar::Float(value))
                    .ok_or_else(|| E::invalid_type(de::Unexpected::Str(text), &self))
            }
            fn visit_f64<E>(self, value: f64) -> Result<Scalar, E> {
                Ok(Scalar::Float(value))
            }
        }
        deserializer.deserialize_any(Number)
    }
}
