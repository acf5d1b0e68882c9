//! Carries out each operation on the reference.

use memspec_reference::{
    self as reference, Binary, DType, Error, Layout, Location, MemoryFormat, Result, Sparse, allocator::Device,
    autograd::Variable, nn,
};

use super::{Interpreter, Object, sparse};
use crate::case::{
    Call, Creation,
    Operation::{self, *},
};

impl Interpreter {
    pub(super) fn carry_out(&mut self, call: &Call) -> Result<Option<Object>> {
        let (machine, torch) = (&self.machine, &self.torch);
        if !matches!(call.operation, Inspect | Eval | Del)
            && let Some(x) = call.inputs().find_map(|name| self.sparse(name))
        {
            return sparse::transform(x, call).map(Some);
        }
        // The gradients of these are not modelled.
        if matches!(
            call.operation,
            Fill { .. } | MaskedScatter { .. } | MaskedSelect { .. } | Repeat { .. } | PinMemory
        ) || matches!(
            call.operation,
            SparseCooTensor { .. } | SparseCsrTensor { .. } | ToSparse { .. } | ToSparseCsr
        ) {
            torch.require_untracked(call.operation.name(), call.inputs().filter_map(|name| self.tensor(name).ok()))?;
        }
        let nth = |nth: usize| self.tensor(call.of.get(nth).map_or("", String::as_str));
        let made = |sparse: Result<Sparse>| sparse.map(|sparse| Some(Object::Sparse(sparse.into())));
        match &call.operation {
            Inspect | Lazy | Eval => {}
            Del => call.of.iter().for_each(|name| drop(self.names.remove(name))),
            Fill { value } => nth(0)?.fill(*value)?,
            MaskedScatter { mask, source } => nth(0)?.masked_scatter(self.tensor(mask)?, self.tensor(source)?)?,
            RecordStream { stream } => nth(0)?.storage().record_stream(*stream)?,
            EmptyCache => machine.allocator().empty_cache(),
            EmptyHostCache => machine.empty_host_cache(),
            ResetPeaks => {
                machine.allocator().reset_peaks();
                self.peak_host_allocated = 0;
            }
            Launch { stream } => machine.allocator().device_mut().launch(stream.unwrap_or_default()),
            Synchronize { stream: Some(stream) } => machine.allocator().device_mut().synchronize(*stream),
            Synchronize { stream: None } => machine.allocator().device_mut().synchronize_all(),
            Module { layers, dtype, device } => {
                let (dtype, location) = or_defaults(dtype, device);
                return Ok(Some(Object::Module(nn::Module::new(machine, layers, dtype, location)?.into())));
            }
            SparseCooTensor { shape } => return made(Sparse::coo(nth(0)?, nth(1)?, shape)),
            SparseCsrTensor { shape } => return made(Sparse::csr(nth(0)?, nth(1)?, nth(2)?, shape)),
            ToSparse { sparse_dim } => return made(nth(0)?.to_sparse(*sparse_dim)),
            ToSparseCsr => return made(nth(0)?.to_sparse_csr()),
            Coalesce | Indices | Values | CrowIndices | ColIndices => {
                return Err(Error::Invalid(format!("`{}` needs a sparse tensor", call.operation.name())));
            }
            Checkpoint { .. } | Replay { .. } | Script(_) => {
                return Err(Error::PastLimit(format!("`{}` steps are not supported", call.operation.name())));
            }
            Empty { .. }
            | EmptyStrided { .. }
            | Zeros(_)
            | Ones(_)
            | Randn(_)
            | Arange(_)
            | Tensor { .. }
            | Alloc { .. } => {
                return Ok(Some(Object::Tensor(self.create(&call.operation)?.into())));
            }
            _ => return self.derive(call),
        }
        Ok(None)
    }

    fn create(&self, operation: &Operation) -> Result<reference::Tensor> {
        let machine = &self.machine;
        let create = |make: fn(&_, &[i64], DType, Location) -> _, Creation { shape, dtype, device }: &Creation| {
            let (dtype, location) = or_defaults(dtype, device);
            make(machine, shape, dtype, location)
        };
        match operation {
            Empty { shape, dtype, device, memory_format } => {
                let (dtype, location) = or_defaults(dtype, device);
                machine.empty(shape, memory_format.unwrap_or(MemoryFormat::Contiguous), dtype, location)
            }
            EmptyStrided { shape, strides, dtype, device } => {
                let (dtype, location) = or_defaults(dtype, device);
                machine.empty_strided(shape, strides, dtype, location)
            }
            Zeros(new) => create(reference::Machine::zeros, new),
            Ones(new) => create(reference::Machine::ones, new),
            Randn(new) => create(reference::Machine::randn, new),
            Arange(new) => create(reference::Machine::arange, new),
            Tensor { values, dtype, device } => {
                let (dtype, location) = or_defaults(dtype, device);
                // PyTorch notices only as it stores the values, when it has already allocated.
                let shape = values.shape().ok_or_else(|| match location {
                    Location::Cpu | Location::Cuda => Error::Invalid("the lists differ in length".into()),
                    _ => Error::Unmodelled("lists that differ in length, in a pinned or meta tensor".into()),
                })?;
                machine.tensor(&shape, &values.flattened(), dtype, location)
            }
            Alloc { bytes, stream } => {
                let count =
                    i64::try_from(*bytes).map_err(|_| Error::Invalid(format!("{bytes} overflows a 64-bit integer")))?;
                machine.bytes(count, stream.unwrap_or_default())
            }
            other => unreachable!("`{}` has an input", other.name()),
        }
    }

    /// Views, copies and arithmetic.
    fn derive(&self, call: &Call) -> Result<Option<Object>> {
        let (torch, x) = (&self.torch, || self.first(call));
        let all = || call.of.iter().map(|name| self.tensor(name)).collect::<Result<Vec<_>>>();
        let binary = |operation, other| torch.binary(operation, x()?, self.argument(other)?);
        let window = |view: &dyn Fn(&Layout) -> Result<Layout>| torch.untracked_view(call.operation.name(), x()?, view);
        let result = match &call.operation {
            Index { index } => torch.index(x()?, index),
            View { shape: Some(shape), .. } => torch.view(x()?, shape),
            View { dtype: Some(dtype), .. } => x()?.view_as(*dtype).map(Variable::from),
            Reshape { shape } => torch.reshape(x()?, shape),
            Expand { shape } => torch.expand(x()?, shape),
            Flatten { start_dim, end_dim } => torch.flatten(x()?, start_dim.unwrap_or(0), end_dim.unwrap_or(-1)),
            Transpose { dim0, dim1 } => torch.transpose(x()?, *dim0, *dim1),
            Permute { dims } => torch.permute(x()?, dims),
            Squeeze { dim } => torch.squeeze(x()?, *dim),
            Unsqueeze { dim } => torch.unsqueeze(x()?, *dim),
            Narrow { dim, start, length } => torch.narrow(x()?, *dim, *start, *length),
            Diagonal { offset, dim1, dim2 } => {
                window(&|layout| layout.diagonal(offset.unwrap_or(0), dim1.unwrap_or(0), dim2.unwrap_or(1)))
            }
            Unfold { dimension, size, step } => window(&|layout| layout.unfold(*dimension, *size, *step)),
            AsStrided { shape, strides, offset } => {
                window(&|layout| Layout::new(shape.clone(), strides.clone(), offset.unwrap_or(layout.offset())))
            }
            Detach => Ok(x()?.detach().into()),
            ToDense => x().cloned(),

            Clone { memory_format } => torch.copy(x()?, memory_format.unwrap_or(MemoryFormat::Preserve)),
            Contiguous { memory_format } => torch.contiguous(x()?, memory_format.unwrap_or(MemoryFormat::Contiguous)),
            To { dtype, device, memory_format } => torch.to(x()?, *dtype, *device, *memory_format),
            PinMemory if x()?.storage().is_pinned() => x().cloned(),
            PinMemory => x()?.pin_memory().map(Variable::from),
            Repeat { repeats } => x()?.repeat(repeats).map(Variable::from),
            Cat { dim } => torch.cat(&all()?, dim.unwrap_or(0)),
            Stack { dim } => torch.stack(&all()?, dim.unwrap_or(0)),

            Add { other } => binary(Binary::Add, other),
            Mul { other } => binary(Binary::Mul, other),
            Gt { other } => binary(Binary::Gt, other),
            Ge { other } => binary(Binary::Ge, other),
            Lt { other } => binary(Binary::Lt, other),
            Le { other } => binary(Binary::Le, other),
            LogicalNot => x()?.logical_not().map(Variable::from),
            MaskedSelect { mask } => x()?.masked_select(self.tensor(mask)?).map(Variable::from),
            _ => return self.train(call),
        };
        result.map(Object::Tensor).map(Some)
    }

    pub(super) fn first(&self, call: &Call) -> Result<&Variable> {
        self.tensor(call.of.first().map_or("", String::as_str))
    }

    fn sparse(&self, name: &str) -> Option<&Sparse> {
        if let Object::Sparse(sparse) = self.names.get(name)? { Some(sparse) } else { None }
    }

    pub(super) fn tensor(&self, name: &str) -> Result<&Variable> {
        match self.names.get(name) {
            Some(Object::Tensor(tensor)) => Ok(tensor),
            _ => Err(Error::Invalid(format!("no tensor is named `{name}`"))),
        }
    }
}

fn or_defaults(dtype: &Option<DType>, device: &Option<Location>) -> (DType, Location) {
    (dtype.unwrap_or(DType::DEFAULT), device.unwrap_or_default())
}
