use crate::allocator::OutOfMemory;

/// Why an operation gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// PyTorch refuses these arguments.
    #[error("{0}")]
    Invalid(String),
    /// PyTorch refuses them only because of the tensor's strides or offset, or for want of negative strides.
    #[error("{0}")]
    Layout(String),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    /// The answer depends on values that nothing has set.
    #[error("the values are undefined, as they are after empty, randn, arithmetic or a view as another dtype")]
    UndefinedValues,
    /// What PyTorch does here cannot be relied on, for another reason.
    #[error("{0}")]
    Undefined(String),
    /// PyTorch has an answer, which this model does not know.
    #[error("the reference does not model {0}")]
    Unmodelled(String),
    /// PyTorch has an answer, but it lies past a limit of this model.
    #[error("{0}")]
    PastLimit(String),
    /// It ends a checkpoint's function once that has given all that the backward pass needs, and goes no further.
    #[doc(hidden)]
    #[error("the checkpoint has been recomputed")]
    Recomputed,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error with the message unless the condition holds. It is [`Error::Invalid`] unless another is named.
macro_rules! require {
    ($condition:expr => $error:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$error(format!($($message)+)));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::error::require!($condition => Invalid, $($message)+);
    };
}
pub(crate) use require;

pub(crate) fn overflow() -> Error {
    Error::Invalid("the size overflows a 64-bit integer".into())
}

pub(crate) fn add(a: i64, b: i64) -> Result<i64> {
    a.checked_add(b).ok_or_else(overflow)
}

pub(crate) fn mul(a: i64, b: i64) -> Result<i64> {
    a.checked_mul(b).ok_or_else(overflow)
}

pub(crate) fn product(factors: &[i64]) -> Result<i64> {
    factors.iter().try_fold(1, |total, &factor| mul(total, factor))
}
