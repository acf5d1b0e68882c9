//! A tensor's rank and kind are part of its type in burn, and are known here only at run time.

/// Evaluates the body, which gives a `Result`, with the constant `$D` set to the rank.
macro_rules! with_rank {
    ($D:ident = $rank:expr => $body:expr) => {
        $crate::generics::with_rank!(@among $D, $rank, $body, 1 2 3 4 5 6)
    };
    (@among $D:ident, $rank:expr, $body:expr, $($each:literal)+) => {
        match $rank {
            $($each => {
                const $D: usize = $each;
                $body
            })+
            0 => $crate::refusals::unsupported("burn has no tensor of 0 dimensions"),
            _ => $crate::refusals::unsupported("the adapter has no tensor of over 6 dimensions"),
        }
    };
}

/// Evaluates the body with the type `$K` set to the dtype's kind. Given `else`, that is the value for a bool.
macro_rules! with_kind {
    ($K:ident = $dtype:expr => $body:expr) => {
        $crate::generics::with_kind!($K = $dtype => $body, else {
            type $K = burn_tensor::Bool;
            $body
        })
    };
    ($K:ident = $dtype:expr => $body:expr, else $bool:expr) => {
        if $dtype.is_bool() {
            $bool
        } else if $dtype.is_float() {
            type $K = burn_tensor::Float;
            $body
        } else {
            type $K = burn_tensor::Int;
            $body
        }
    };
}

pub(crate) use {with_kind, with_rank};
