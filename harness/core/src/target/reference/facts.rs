//! Reads facts off the reference.

use memspec_reference::{Sparse, Tensor, nn::Module};

use super::{Interpreter, Object, gap};
use crate::fact::{Fact, Gap, Value};

/// `None` for a fact that the reference does not have.
pub(super) fn find(fact: Fact, run: &Interpreter, subject: Option<&Object>) -> Option<Result<Value, Gap>> {
    let machine = &run.machine;
    let stats = machine.allocator().stats();
    Some(Ok(Value::Number(match fact {
        Fact::Allocated => stats.allocated,
        Fact::Reserved => stats.reserved,
        Fact::Requested => stats.requested,
        Fact::Active => stats.active,
        Fact::InactiveSplit => stats.inactive_split,
        Fact::PeakAllocated => stats.peak_allocated,
        Fact::PeakReserved => stats.peak_reserved,
        Fact::DeviceAllocs => stats.device_allocs,
        Fact::DeviceFrees => stats.device_frees,
        Fact::Retries => stats.retries,
        Fact::Ooms => stats.ooms,
        Fact::HostAllocated => machine.host_allocated(),
        Fact::PeakHostAllocated => run.peak_host_allocated,
        Fact::PinnedAllocated => machine.pinned().allocated,
        Fact::PinnedReserved => machine.pinned().reserved,
        _ => match subject? {
            Object::Optimizer(_) => return None,
            Object::Tensor(tensor) if fact == Fact::RequiresGrad => {
                return Some(Ok(Value::Flag(tensor.requires_grad())));
            }
            Object::Tensor(tensor) => return of_tensor(fact, tensor),
            Object::Sparse(sparse) => return of_sparse(fact, sparse),
            Object::Module(module) => of_module(fact, module)?,
        },
    })))
}

fn of_tensor(fact: Fact, tensor: &Tensor) -> Option<Result<Value, Gap>> {
    let layout = tensor.layout();
    let no_block = || Gap::Fault("only a device tensor of at least one byte has a block".into());
    let block = || tensor.storage().placement().ok_or_else(no_block);
    Some(match fact {
        Fact::Shape => Ok(Value::Integers(layout.shape().into())),
        Fact::Strides => Ok(Value::Integers(layout.strides().into())),
        Fact::Offset => Ok(number(layout.offset())),
        Fact::Dtype => Ok(Value::Dtype(tensor.dtype())),
        Fact::Contiguous => Ok(Value::Flag(layout.is_contiguous())),
        Fact::Nelement => Ok(number(layout.nelement())),
        Fact::ElementSize => Ok(number(tensor.dtype().size())),
        Fact::Nbytes => tensor.nbytes().map(number).map_err(gap),
        Fact::StorageNbytes => Ok(number(tensor.storage().nbytes())),
        Fact::Nnz => Err(Gap::Fault("only a sparse tensor has it".into())),
        Fact::Values => tensor.values().map(Value::Numbers).map_err(gap),
        Fact::BlockSize => block().map(|block| Value::Number(block.size)),
        Fact::BlockOffset => block().map(|block| Value::Number(block.offset)),
        Fact::SegmentSize => block().map(|block| Value::Number(block.segment_size)),
        _ => return None,
    })
}

fn of_sparse(fact: Fact, sparse: &Sparse) -> Option<Result<Value, Gap>> {
    let sizes = sparse.storages().into_iter().map(|storage| storage.nbytes().unsigned_abs());
    Some(match fact {
        Fact::Shape => Ok(Value::Integers(sparse.shape().into())),
        Fact::Dtype => Ok(Value::Dtype(sparse.dtype())),
        Fact::Nelement => Ok(number(sparse.nelement())),
        Fact::ElementSize => Ok(number(sparse.dtype().size())),
        Fact::Nbytes => sparse.nbytes().map(number).map_err(gap),
        Fact::StorageNbytes => Ok(Value::Number(sizes.sum())),
        Fact::Nnz => Ok(number(sparse.nnz())),
        Fact::Values => Err(Gap::Fault("ask it of the sparse tensor's `values` or `to_dense`".into())),
        Fact::Strides | Fact::Offset | Fact::Contiguous | Fact::BlockSize | Fact::BlockOffset | Fact::SegmentSize => {
            Err(Gap::Fault("a sparse tensor has several parts, so ask it of its `values` or its indices".into()))
        }
        _ => return None,
    })
}

fn number(count: i64) -> Value {
    Value::Number(count.unsigned_abs())
}

fn of_module(fact: Fact, module: &Module) -> Option<u64> {
    let count = match fact {
        Fact::Parameters => module.parameters,
        Fact::ParameterBytes => module.parameter_bytes,
        Fact::BufferBytes => module.buffer_bytes,
        _ => return None,
    };
    Some(count.unsigned_abs())
}
