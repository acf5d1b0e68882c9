//! Carries out an operation on a sparse tensor.

use memspec_reference::{Error, Result, Sparse};

use super::Object;
use crate::case::{Call, Operation::*};

/// `x` is the first of the inputs that is sparse. What is modelled has no other.
pub(super) fn transform(x: &Sparse, call: &Call) -> Result<Object> {
    Ok(match &call.operation {
        Indices => Object::Tensor(x.indices()?.into()),
        Values => Object::Tensor(x.values()?.into()),
        CrowIndices => Object::Tensor(x.crow_indices()?.into()),
        ColIndices => Object::Tensor(x.col_indices()?.into()),
        ToDense => Object::Tensor(x.to_dense()?.into()),
        ToSparse { sparse_dim } => Object::Sparse(x.to_sparse(*sparse_dim)?.into()),
        ToSparseCsr => Object::Sparse(x.to_sparse_csr()?.into()),
        Coalesce => Object::Sparse(x.coalesce()?.into()),
        Detach => Object::Sparse(x.clone().into()),
        Clone { memory_format } => Object::Sparse(x.copy(*memory_format)?.into()),
        To { dtype, device, memory_format } => Object::Sparse(x.to(*dtype, *device, *memory_format)?.into()),
        PinMemory => Object::Sparse(x.pin_memory()?.into()),
        other => return Err(Error::Unmodelled(format!("`{}` with a sparse tensor", other.name()))),
    })
}
