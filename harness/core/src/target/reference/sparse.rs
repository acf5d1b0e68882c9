//! Carries out an operation on a sparse tensor.

use memspec_reference::{Error, Result, Sparse};

use super::Object;
use crate::case::{Call, Operation::*};

/// `x` is the first of the inputs that is sparse. What is modelled has no other.
pub(super) fn transform(x: &Sparse, call: &Call) -> Result<Object> {
    Ok(match &call.operation {
        Indices => Object::Tensor(x.indices()?),
        Values => Object::Tensor(x.values()?),
        CrowIndices => Object::Tensor(x.crow_indices()?),
        ColIndices => Object::Tensor(x.col_indices()?),
        ToDense => Object::Tensor(x.to_dense()?),
        ToSparse { sparse_dim } => Object::Sparse(x.to_sparse(*sparse_dim)?),
        ToSparseCsr => Object::Sparse(x.to_sparse_csr()?),
        Coalesce => Object::Sparse(x.coalesce()?),
        Detach => Object::Sparse(x.clone()),
        Clone { memory_format } => Object::Sparse(x.copy(*memory_format)?),
        To { dtype, device, memory_format } => Object::Sparse(x.to(*dtype, *device, *memory_format)?),
        PinMemory => Object::Sparse(x.pin_memory()?),
        other => return Err(Error::Unmodelled(format!("`{}` with a sparse tensor", other.name()))),
    })
}
