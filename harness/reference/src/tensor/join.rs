//! `torch.cat` and `torch.stack`.

use super::{
    Tensor,
    kernels::{Kernel, ON_META},
    values::Values,
};
use crate::{
    Error, Layout, Location, MemoryFormat, Result,
    error::{add, require},
    layout::wrap_dim,
};

impl Tensor {
    pub fn cat(tensors: &[Self], dim: i64) -> Result<Self> {
        require!(!tensors.is_empty(), "there is nothing to join");
        let first = &tensors[0];
        let on = |location| tensors.iter().find(|tensor| tensor.location() == location);
        if let [a, b, ..] =
            [Location::Meta, Location::Cuda, Location::Cpu].into_iter().filter_map(on).collect::<Vec<_>>()[..]
        {
            return Err(a.apart_from(b.location()));
        }
        require!(tensors.iter().all(|tensor| tensor.layout.rank() > 0), "a 0-dimensional tensor cannot be joined");
        for tensor in tensors {
            tensor.machine().require_modelled(tensor.dtype)?;
            if tensor.is_meta() {
                tensor.dtype.require_ordinary(ON_META)?;
            }
        }
        let dtype = tensors.iter().try_fold(first.dtype, |dtype, tensor| dtype.promote(tensor.dtype))?;
        let suggested = first.layout.suggested_format();
        let agreed = tensors.iter().all(|tensor| tensor.layout.suggested_format() == suggested);
        let format = if agreed { suggested } else { MemoryFormat::Contiguous };

        // A tensor of shape [0] goes with any other. It counts for dtype and format, but not for shape.
        let parts: Vec<_> = tensors.iter().filter(|tensor| tensor.layout.shape() != [0]).collect();
        let Some(model) = parts.first().map(|part| part.layout.shape()) else {
            return first.machine().allocate(Layout::contiguous(&[0])?, dtype, first.location());
        };
        let dim = wrap_dim(dim, model.len())?;
        let mut shape = model.to_vec();
        shape[dim] = 0;
        let mut pieces = Vec::new();
        for part in parts {
            let own = part.layout.shape();
            let lines_up = own.len() == model.len() && (0..own.len()).all(|d| d == dim || own[d] == model[d]);
            require!(lines_up, "shapes {model:?} and {own:?} differ outside dimension {dim}");

            pieces.push(Piece {
                start: shape[dim],
                length: own[dim],
                values: part.elements().cast(part.release(), part.dtype, dtype),
            });
            shape[dim] = add(shape[dim], own[dim])?;
        }
        let result = first.machine().allocate(Layout::dense(&shape, format)?, dtype, first.location())?;
        require_kernels(tensors, &result, dim, format)?;
        let inner = Layout::contiguous(&shape)?.strides()[dim];
        Ok(result.holding(joined(pieces, shape[dim], inner)))
    }

    pub fn stack(tensors: &[Self], dim: i64) -> Result<Self> {
        require!(!tensors.is_empty(), "there is nothing to stack");
        let shape = tensors[0].layout.shape();
        require!(tensors.iter().all(|tensor| tensor.layout.shape() == shape), "the tensors' shapes differ");
        let dim = wrap_dim(dim, shape.len() + 1)?;
        // The two routes give the same values, but can give different strides.
        if dim < shape.len() {
            let stacked = [&shape[..dim], &[tensors.len() as i64], &shape[dim..]].concat();
            return Self::cat(tensors, dim as i64)?.view_with(|layout| layout.view(&stacked));
        }
        let columns = tensors.iter().map(|tensor| tensor.view_with(|layout| layout.unsqueeze(-1)));
        Self::cat(&columns.collect::<Result<Vec<_>>>()?, -1)
    }
}

/// Inputs are copied one by one, which works for every dtype, unless a batched kernel applies, which lacks some.
fn require_kernels(inputs: &[Tensor], result: &Tensor, dim: usize, format: MemoryFormat) -> Result<()> {
    /// Up to here the host joins on one thread.
    const SERIAL_LIMIT: i64 = 32_768;
    let (dtype, location, nelement) = (result.dtype, result.location(), result.layout.nelement());
    if nelement == 0 {
        return Ok(());
    }
    let converted: Vec<_> = inputs.iter().filter(|input| input.dtype != dtype && input.layout.shape() != [0]).collect();
    if !converted.is_empty() {
        return converted
            .into_iter()
            .chain([result])
            .try_for_each(|x| x.machine().require(Kernel::Cast, x.dtype, location));
    }
    let packed = inputs.iter().all(|input| input.layout.is_contiguous_in(format) && input.layout.shape() != [0]);
    let row_major = format == MemoryFormat::Contiguous;
    if dtype.is_sub_byte() {
        return match location {
            Location::Cuda => require_runs(inputs, result, dim),
            _ if !(packed && dim == 0 && row_major) => result.machine().require(Kernel::Copy, dtype, location),
            _ if nelement < SERIAL_LIMIT => Ok(()),
            _ => Err(Error::Unmodelled(format!("joining this much {dtype}, which PyTorch can do only on one thread"))),
        };
    }
    let batched = match location {
        Location::Cpu => packed && nelement < SERIAL_LIMIT && !(dim == 0 && row_major),
        _ => inputs.len() > 1 && result.layout.rank() <= 4 && !packed && row_major,
    };
    if batched && inputs.iter().all(|input| input.dtype == dtype) {
        result.machine().require(Kernel::Join, dtype, location)
    } else {
        Ok(())
    }
}

/// With no kernel at all, the device copies each input that is one run of bytes in the result, unless it would batch them.
fn require_runs(inputs: &[Tensor], result: &Tensor, dim: usize) -> Result<()> {
    if inputs.len() > 1 && result.layout.rank() <= 4 {
        return result.machine().require(Kernel::Join, result.dtype, Location::Cuda);
    }
    let mut parts = inputs.iter().filter(|input| input.layout.shape() != [0]);
    parts.try_for_each(|part| {
        part.require_copy(&result.layout.narrow(dim as i64, 0, part.layout.shape()[dim])?, Location::Cuda)
    })
}

/// One input's stretch of the joined dimension.
struct Piece {
    start: i64,
    length: i64,
    values: Values,
}

/// `size` is that of the joined dimension, and `inner` the number of elements inside each of its steps.
fn joined(pieces: Vec<Piece>, size: i64, inner: i64) -> Values {
    let cost = pieces.iter().map(|piece| piece.values.cost()).max().unwrap_or(0);
    Values::computed(cost, move |nth| {
        let (outer, index) = (nth / inner / size, nth / inner % size);
        let piece = &pieces[pieces.partition_point(|piece| piece.start + piece.length <= index)];
        piece.values.at((outer * piece.length + index - piece.start) * inner + nth % inner)
    })
}
