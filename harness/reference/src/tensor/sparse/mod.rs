//! Sparse tensors: a shape over strided tensors of indices and values, which other names may share.

mod convert;

use std::{collections::HashSet, rc::Rc};

use super::Tensor;
use crate::{
    DType, Error, Layout, Location, MemoryFormat, Result, Storage,
    error::{mul, require},
};

/// Cloning gives another handle on the same parts, like `Tensor.detach`.
#[derive(Clone)]
pub struct Sparse {
    shape: Vec<i64>,
    indices: Indices,
    /// One entry along the first dimension for each place that the indices name.
    values: Tensor,
}

#[derive(Clone)]
enum Indices {
    /// A row of coordinates for each sparse dimension. Coalesced, they are in order and none is repeated.
    Coo { coordinates: Tensor, coalesced: bool },
    /// Where each row's entries begin, and the column of each entry.
    Csr { starts: Tensor, columns: Tensor },
}

impl Sparse {
    /// `torch.sparse_coo_tensor`, which copies nothing but indices that are not int64.
    pub fn coo(indices: &Tensor, values: &Tensor, shape: &[i64]) -> Result<Self> {
        let coordinates = indices.to(Some(DType::Int64), None, None)?;
        let values = if values.layout.rank() == 0 { values.view_with(|one| one.expand(&[1]))? } else { values.clone() };
        let (&[sparse_dim, nnz], [count, dense @ ..]) = (coordinates.layout.shape(), values.layout.shape()) else {
            return Err(Error::Invalid("the indices need a row for each sparse dimension".into()));
        };
        require!(nnz == *count, "there are indices for {nnz} entries, and values for {count}");
        let fits = shape.get(sparse_dim as usize..) == Some(dense);
        require!(fits, "shape {shape:?} is not {sparse_dim} sparse dimensions followed by the values' {dense:?}");
        Self::new(shape, Indices::Coo { coordinates: coordinates.detach(), coalesced: nnz < 2 }, values.detach())
    }

    /// `torch.sparse_csr_tensor`, which copies nothing, and does not check that the parts fit together.
    pub fn csr(starts: &Tensor, columns: &Tensor, values: &Tensor, shape: &[i64]) -> Result<Self> {
        let fits = match (shape, starts.layout.shape(), columns.layout.shape()) {
            ([rows, _, dense @ ..], [count], nnz @ [_]) => {
                count - 1 == *rows && values.layout.shape() == [nnz, dense].concat()
            }
            _ => false,
        };
        let is_index = |part: &Tensor| matches!(part.dtype, DType::Int32 | DType::Int64) && part.layout.is_contiguous();
        if !(fits && is_index(starts) && is_index(columns) && starts.dtype == columns.dtype) {
            return Err(Error::Unmodelled("a CSR tensor that is batched, or whose parts do not fit together".into()));
        }
        Self::new(shape, Indices::Csr { starts: starts.detach(), columns: columns.detach() }, values.detach())
    }

    fn new(shape: &[i64], indices: Indices, values: Tensor) -> Result<Self> {
        Layout::new(shape.into(), vec![0; shape.len()], 0)?;
        let sparse = Self { shape: shape.into(), indices, values };
        if sparse.parts().any(Tensor::is_meta) {
            return Err(on_meta());
        }
        require!(sparse.parts().all(|part| part.location() == sparse.location()), "the parts' devices differ");
        Ok(sparse)
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn dtype(&self) -> DType {
        self.values.dtype
    }

    pub fn location(&self) -> Location {
        self.values.location()
    }

    /// With the zeros that are not stored.
    pub fn nelement(&self) -> i64 {
        self.shape.iter().product()
    }

    /// What the tensor would take if it were dense.
    pub fn nbytes(&self) -> Result<i64> {
        mul(self.nelement(), self.dtype().size())
    }

    /// How many entries are stored.
    pub fn nnz(&self) -> i64 {
        self.values.layout.shape()[0]
    }

    /// That of the values, and then those of the indices. One that two parts share is listed once.
    pub fn storages(&self) -> Vec<&Storage> {
        let mut seen = HashSet::new();
        self.parts().map(Tensor::storage).filter(|storage| seen.insert(storage.id())).collect()
    }

    fn parts(&self) -> impl Iterator<Item = &Tensor> {
        let (first, second) = match &self.indices {
            Indices::Coo { coordinates, .. } => (coordinates, None),
            Indices::Csr { starts, columns } => (starts, Some(columns)),
        };
        [&self.values, first].into_iter().chain(second)
    }

    pub fn indices(&self) -> Result<Tensor> {
        let Indices::Coo { coordinates, .. } = &self.indices else { return Err(needs_layout("COO")) };
        self.values().map(|_| coordinates.clone())
    }

    /// Unlike the indices, they keep the whole of the sparse tensor alive.
    pub fn values(&self) -> Result<Tensor> {
        require!(self.is_coalesced(), "a COO tensor must be coalesced before it shows its parts");
        Ok(Tensor { base: Some(Rc::new(self.clone())), ..self.values.clone() })
    }

    pub fn crow_indices(&self) -> Result<Tensor> {
        let Indices::Csr { starts, .. } = &self.indices else { return Err(needs_layout("CSR")) };
        Ok(starts.clone())
    }

    pub fn col_indices(&self) -> Result<Tensor> {
        let Indices::Csr { columns, .. } = &self.indices else { return Err(needs_layout("CSR")) };
        Ok(columns.clone())
    }

    /// `Tensor.clone`. Here and in `to`, the parts are made in PyTorch's order, which decides their blocks.
    pub fn copy(&self, format: Option<MemoryFormat>) -> Result<Self> {
        require!(format.is_none(), "a sparse tensor has no memory format");
        let copy = |part: &Tensor| part.copy(MemoryFormat::Preserve);
        let values = copy(&self.values)?;
        let indices = match &self.indices {
            Indices::Csr { starts, columns } => Indices::Csr { columns: copy(columns)?, starts: copy(starts)? },
            coo => coo.map(copy)?,
        };
        Self::new(&self.shape, indices, values)
    }

    /// Returns the tensor itself, or else a copy of every part.
    pub fn to(&self, dtype: Option<DType>, location: Option<Location>, format: Option<MemoryFormat>) -> Result<Self> {
        let (dtype, location) = (dtype.unwrap_or(self.dtype()), location.unwrap_or(self.location()));
        let format = format.unwrap_or(MemoryFormat::Preserve);
        let has_format = matches!(format, MemoryFormat::Preserve | MemoryFormat::Contiguous);
        if has_format && dtype == self.dtype() && location == self.location() {
            return Ok(self.clone());
        }
        require!(format == MemoryFormat::Preserve, "a sparse tensor has no memory format");
        let indices = || self.indices.map(|part| part.convert(part.dtype, location, format));
        let values = || self.values.convert(dtype, location, format);
        match self.indices {
            Indices::Coo { .. } => Self::new(&self.shape, indices()?, values()?),
            Indices::Csr { .. } => values().and_then(|values| Self::new(&self.shape, indices()?, values)),
        }
    }

    /// A tensor counts as pinned if its values are.
    pub fn pin_memory(&self) -> Result<Self> {
        if self.values.storage().is_pinned() {
            return Ok(self.clone());
        }
        let values = self.values.pin_memory()?;
        Self::new(&self.shape, self.indices.map(Tensor::pin_memory)?, values)
    }

    fn is_coalesced(&self) -> bool {
        !matches!(self.indices, Indices::Coo { coalesced: false, .. })
    }
}

impl Indices {
    fn map(&self, change: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(match self {
            &Self::Coo { ref coordinates, coalesced } => Self::Coo { coordinates: change(coordinates)?, coalesced },
            Self::Csr { starts, columns } => Self::Csr { starts: change(starts)?, columns: change(columns)? },
        })
    }
}

fn needs_layout(layout: &str) -> Error {
    Error::Invalid(format!("the tensor's layout is not {layout}"))
}

fn on_meta() -> Error {
    Error::Unmodelled("a sparse tensor on the meta device".into())
}
