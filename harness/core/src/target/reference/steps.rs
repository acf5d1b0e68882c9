//! Carries out each operation on the reference.

use memspec_reference::{
    self as reference, Binary, DType, Error, Layout, Location, MemoryFormat, Result, Sparse, allocator::Device, nn,
};

use super::{Interpreter, Object, sparse};
use crate::case::{Call, Creation, Operand, Operation::*};

impl Interpreter {
    pub(super) fn carry_out(&mut self, call: &Call) -> Result<Option<Object>> {
        let machine = &self.machine;
        if !matches!(call.operation, Inspect | Del)
            && let Some(x) = call.inputs().find_map(|name| self.sparse(name))
        {
            return sparse::transform(x, call).map(Some);
        }
        let nth = |nth: usize| self.tensor(call.of.get(nth).map_or("", String::as_str));
        let made = |sparse: Result<Sparse>| sparse.map(Object::Sparse).map(Some);
        match &call.operation {
            Inspect => {}
            Del => call.of.iter().for_each(|name| drop(self.names.remove(name))),
            Fill { value } => self.first(call)?.fill(*value)?,
            MaskedScatter { mask, source } => {
                self.first(call)?.masked_scatter(self.tensor(mask)?, self.tensor(source)?)?
            }
            RecordStream { stream } => self.first(call)?.storage().record_stream(*stream)?,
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
                return Ok(Some(Object::Module(nn::Module::new(machine, layers, dtype, location)?)));
            }
            SparseCooTensor { shape } => return made(Sparse::coo(nth(0)?, nth(1)?, shape)),
            SparseCsrTensor { shape } => return made(Sparse::csr(nth(0)?, nth(1)?, nth(2)?, shape)),
            ToSparse { sparse_dim } => return made(nth(0)?.to_sparse(*sparse_dim)),
            ToSparseCsr => return made(nth(0)?.to_sparse_csr()),
            Coalesce | Indices | Values | CrowIndices | ColIndices => {
                return Err(Error::Invalid(format!("`{}` needs a sparse tensor", call.operation.name())));
            }
            _ => return Ok(Some(Object::Tensor(self.compute(call)?))),
        }
        Ok(None)
    }

    fn compute(&self, call: &Call) -> Result<reference::Tensor> {
        let machine = &self.machine;
        let x = || self.first(call);
        let all = || call.of.iter().map(|name| self.tensor(name).cloned()).collect::<Result<Vec<_>>>();
        let create = |make: fn(&_, &[i64], DType, Location) -> _, Creation { shape, dtype, device }: &Creation| {
            let (dtype, location) = or_defaults(dtype, device);
            make(machine, shape, dtype, location)
        };

        let binary = |operation, other: &Operand| match other {
            Operand::Name(name) => x()?.binary(operation, reference::Operand::Tensor(self.tensor(name)?)),
            Operand::Number(number) => x()?.binary(operation, reference::Operand::Number(*number)),
        };
        match &call.operation {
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

            Index { index } => x()?.view_with(|layout| layout.index(index)),
            View { shape: Some(shape), .. } => x()?.view_with(|layout| layout.view(shape)),
            View { dtype: Some(dtype), .. } => x()?.view_as(*dtype),
            Reshape { shape } => x()?.reshape(shape),
            Expand { shape } => x()?.view_with(|layout| layout.expand(shape)),
            Flatten { start_dim, end_dim } => x()?.flatten(start_dim.unwrap_or(0), end_dim.unwrap_or(-1)),
            Transpose { dim0, dim1 } => x()?.view_with(|layout| layout.transpose(*dim0, *dim1)),
            Permute { dims } => x()?.view_with(|layout| layout.permute(dims)),
            Squeeze { dim } => x()?.view_with(|layout| layout.squeeze(*dim)),
            Unsqueeze { dim } => x()?.view_with(|layout| layout.unsqueeze(*dim)),
            Narrow { dim, start, length } => x()?.view_with(|layout| layout.narrow(*dim, *start, *length)),
            Diagonal { offset, dim1, dim2 } => {
                x()?.view_with(|layout| layout.diagonal(offset.unwrap_or(0), dim1.unwrap_or(0), dim2.unwrap_or(1)))
            }
            Unfold { dimension, size, step } => x()?.view_with(|layout| layout.unfold(*dimension, *size, *step)),
            AsStrided { shape, strides, offset } => {
                x()?.view_with(|layout| Layout::new(shape.clone(), strides.clone(), offset.unwrap_or(layout.offset())))
            }
            Detach => Ok(x()?.detach()),
            ToDense => x().cloned(),

            Clone { memory_format } => x()?.copy(memory_format.unwrap_or(MemoryFormat::Preserve)),
            Contiguous { memory_format } => x()?.contiguous(memory_format.unwrap_or(MemoryFormat::Contiguous)),
            To { dtype, device, memory_format } => x()?.to(*dtype, *device, *memory_format),
            PinMemory => x()?.pin_memory(),
            Repeat { repeats } => x()?.repeat(repeats),
            Cat { dim } => reference::Tensor::cat(&all()?, dim.unwrap_or(0)),
            Stack { dim } => reference::Tensor::stack(&all()?, dim.unwrap_or(0)),

            Add { other } => binary(Binary::Add, other),
            Mul { other } => binary(Binary::Mul, other),
            Gt { other } => binary(Binary::Gt, other),
            Ge { other } => binary(Binary::Ge, other),
            Lt { other } => binary(Binary::Lt, other),
            Le { other } => binary(Binary::Le, other),
            LogicalNot => x()?.logical_not(),
            MaskedSelect { mask } => x()?.masked_select(self.tensor(mask)?),

            // These are spelled out, so that the compiler asks for the arm of a new operation.
            Inspect
            | Del
            | Fill { .. }
            | MaskedScatter { .. }
            | RecordStream { .. }
            | EmptyCache
            | EmptyHostCache
            | ResetPeaks
            | Launch { .. }
            | Synchronize { .. }
            | Module { .. }
            | SparseCooTensor { .. }
            | SparseCsrTensor { .. }
            | ToSparse { .. }
            | ToSparseCsr
            | Coalesce
            | Indices
            | Values
            | CrowIndices
            | ColIndices
            | Checkpoint { .. }
            | Replay { .. }
            | Script(_)
            | View { shape: None, dtype: None } => {
                Err(Error::PastLimit(format!("`{}` steps are not supported", call.operation.name())))
            }
        }
    }

    fn first(&self, call: &Call) -> Result<&reference::Tensor> {
        self.tensor(call.of.first().map_or("", String::as_str))
    }

    fn sparse(&self, name: &str) -> Option<&Sparse> {
        if let Object::Sparse(sparse) = self.names.get(name)? { Some(sparse) } else { None }
    }

    pub(super) fn tensor(&self, name: &str) -> Result<&reference::Tensor> {
        match self.names.get(name) {
            Some(Object::Tensor(tensor)) => Ok(tensor),
            _ => Err(Error::Invalid(format!("no tensor is named `{name}`"))),
        }
    }
}

fn or_defaults(dtype: &Option<DType>, device: &Option<Location>) -> (DType, Location) {
    (dtype.unwrap_or(DType::DEFAULT), device.unwrap_or_default())
}
