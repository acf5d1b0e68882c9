//! From one layout to another. An entry's place is its row-major number among the sparse dimensions.

use std::{collections::HashMap, rc::Rc};

use super::{Indices, Sparse, needs_layout};
use crate::{
    DType, Error, Layout, Location, MemoryFormat, Result, Scalar,
    error::require,
    tensor::{
        Tensor,
        values::{Values, require_readable},
    },
};

const CONVERTING: &str = "converting a sparse tensor";
const TEMPORARIES: &str = "this conversion of a sparse tensor also takes temporaries on the device, which are left out";

/// The place of each entry, by its number.
type Places = Rc<dyn Fn(i64) -> i64>;

impl Tensor {
    /// The first `sparse_dim` dimensions, or all, become sparse. An entry is kept unless all of it is zero.
    pub fn to_sparse(&self, sparse_dim: Option<i64>) -> Result<Sparse> {
        let (shape, rank) = (self.layout.shape(), self.layout.rank() as i64);
        let sparse_dim = sparse_dim.unwrap_or(rank);
        require!((rank.min(1)..=rank).contains(&sparse_dim), "{rank} dimensions cannot have {sparse_dim} sparse ones");
        require!(!self.is_meta(), "a meta tensor has no values to look for zeros in");
        self.dtype.require_ordinary(CONVERTING)?;
        let (sparse, dense) = shape.split_at(sparse_dim as usize);
        let is_plain =
            self.location() == Location::Cpu && self.layout.strides() == Layout::contiguous(shape)?.strides();
        if !dense.is_empty() && !is_plain {
            return Err(Error::Unmodelled("`sparse_dim` on the device, or with strides that are not row-major".into()));
        }
        let width: i64 = dense.iter().product();
        let (nnz, places) = self.occupied(width)?;
        self.approximate_on_device();

        let mut coordinates = self.coordinates(sparse, nnz, places.clone())?;
        if !dense.is_empty() && nnz > 0 && (nnz == 1 || sparse_dim == 1) {
            // They are worked out entry by entry, and so lie transposed unless that is not contiguous.
            coordinates.layout = Layout::contiguous(&[nnz, sparse_dim])?.transpose(0, 1)?;
        }
        let values = self.elements().in_order().rearranged(move |nth| places(nth / width) * width + nth % width);
        let values = self.part(&[&[nnz], dense].concat(), self.dtype, values)?;
        Sparse::new(shape, Indices::Coo { coordinates, coalesced: true }, values)
    }

    /// It goes by way of COO, so the column indices keep the row indices alive.
    pub fn to_sparse_csr(&self) -> Result<Sparse> {
        if self.layout.rank() > 2 {
            return Err(Error::Unmodelled("a batched CSR tensor".into()));
        }
        let mut coo = self.to_sparse(None)?;
        let (nnz, places) = self.occupied(1)?;
        if let (Indices::Coo { coordinates, .. }, 0) = (&mut coo.indices, nnz) {
            coordinates.layout = Layout::new(coordinates.layout.shape().into(), vec![0, 1], 0)?;
        }
        coo.compressed(nnz, places)
    }

    /// The runs of `width` elements that are not all zero.
    fn occupied(&self, width: i64) -> Result<(i64, Places)> {
        Ok(match self.elements().count_true()? {
            0 => listed(Vec::new()),
            count if count == self.layout.nelement() => (count / width, Rc::new(|nth| nth)),
            _ => {
                let mut places = self.elements().true_elements()?;
                places.iter_mut().for_each(|nth| *nth /= width);
                places.dedup();
                listed(places)
            }
        })
    }

    /// A new contiguous tensor on the same device.
    fn part(&self, shape: &[i64], dtype: DType, values: Values) -> Result<Self> {
        Ok(self.machine().allocate(Layout::contiguous(shape)?, dtype, self.location())?.holding(values))
    }

    /// COO indices with room for `count` entries.
    fn coordinates(&self, sparse: &[i64], count: i64, places: Places) -> Result<Self> {
        let dims: Vec<_> = Layout::contiguous(sparse)?.dims().collect();
        let coordinate = move |nth| {
            let (size, stride) = dims[(nth / count) as usize];
            Ok(Scalar::Int((places(nth % count) / stride % size).into()))
        };
        self.part(&[sparse.len() as i64, count], DType::Int64, Values::computed(0, coordinate))
    }

    fn approximate_on_device(&self) {
        if self.location() == Location::Cuda {
            self.machine().approximate(TEMPORARIES);
        }
    }
}

impl Sparse {
    /// A CSR tensor gets new indices, and shares its values.
    pub fn to_sparse(&self, sparse_dim: Option<i64>) -> Result<Self> {
        let own = self.dims().0.len() as i64;
        require!(sparse_dim.is_none_or(|given| given == own), "the tensor has {own} sparse dimensions");
        if matches!(self.indices, Indices::Coo { .. }) {
            return Ok(self.clone());
        }
        let (nnz, places) = listed(self.places()?);
        let coordinates = self.values.coordinates(self.dims().0, nnz, places)?;
        Self::new(&self.shape, Indices::Coo { coordinates, coalesced: true }, self.values.clone())
    }

    pub fn to_sparse_csr(&self) -> Result<Self> {
        if matches!(self.indices, Indices::Csr { .. }) {
            return Ok(self.clone());
        }
        require!(self.dims().0.len() == 2, "CSR needs two sparse dimensions");
        let coalesced = self.coalesce()?;
        let places = coalesced.places()?;
        if !places.is_sorted() {
            return Err(unchecked("order"));
        }
        let (nnz, places) = listed(places);
        coalesced.compressed(nnz, places)
    }

    /// A coalesced COO tensor as CSR. Only the starts of the rows are new.
    fn compressed(&self, nnz: i64, places: Places) -> Result<Self> {
        let &[rows, width] = self.dims().0 else { return Err(Error::Invalid("CSR needs two dimensions".into())) };
        let start = move |row| {
            let (mut low, mut high) = (0, nnz);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if places(middle) < row * width { (middle + 1, high) } else { (low, middle) };
            }
            Ok(Scalar::Int(low.into()))
        };
        let starts = self.values.part(&[rows.saturating_add(1)], DType::Int64, Values::computed(0, start))?;
        let columns = self.indices()?.view_with(|both| both.narrow(0, 1, 1)?.squeeze(Some(0)))?;
        let columns = columns.contiguous(MemoryFormat::Contiguous)?;
        Self::new(&self.shape, Indices::Csr { starts, columns }, self.values.clone())
    }

    /// Adds up the entries that share a place. The new parts have room for all the entries that there were.
    pub fn coalesce(&self) -> Result<Self> {
        let Indices::Coo { coalesced, .. } = self.indices else { return Err(needs_layout("COO")) };
        if coalesced {
            return Ok(self.clone());
        }
        self.dtype().require_ordinary(CONVERTING)?;
        if self.location() == Location::Cuda {
            return Err(Error::Unmodelled("coalescing on the device".into()));
        }
        let (mut places, width) = (self.places()?, self.dims().1.iter().product::<i64>());
        let entries = self.entries(&places);
        places.sort_unstable();
        places.dedup();
        let nnz = places.len() as i64;
        places.resize(self.nnz() as usize, 0);
        let (room, places) = listed(places);

        let coordinates = self.values.coordinates(self.dims().0, room, places.clone())?;
        let values = entries.rearranged(move |nth| places(nth / width) * width + nth % width);
        let values = self.values.part(self.values.layout.shape(), self.dtype(), values)?;
        let coordinates = coordinates.view_with(|all| all.narrow(1, 0, nnz))?.with_undefined_gaps()?;
        let values = values.view_with(|all| all.narrow(0, 0, nnz))?.with_undefined_gaps()?;
        Self::new(&self.shape, Indices::Coo { coordinates, coalesced: true }, values)
    }

    pub fn to_dense(&self) -> Result<Tensor> {
        self.dtype().require_ordinary(CONVERTING)?;
        let entries = self.entries(&self.places()?);
        let is_packed = self.parts().all(|part| part.layout.is_contiguous());
        if !(is_packed && matches!(self.indices, Indices::Coo { coalesced: true, .. })) {
            self.values.approximate_on_device();
        }
        self.values.part(&self.shape, self.dtype(), entries)
    }

    /// The sizes of the sparse dimensions, and of the dense ones.
    fn dims(&self) -> (&[i64], &[i64]) {
        self.shape.split_at(self.shape.len() + 1 - self.values.layout.rank())
    }

    /// The elements of the dense tensor. As after `add`, a sum is undefined.
    fn entries(&self, places: &[i64]) -> Values {
        let mut sources = HashMap::new();
        for (&place, nth) in places.iter().zip(0..) {
            sources.entry(place).and_modify(|only| *only = None).or_insert(Some(nth));
        }
        let (values, dtype) = (self.values.elements().in_order(), self.dtype());
        let width: i64 = self.dims().1.iter().product();
        Values::computed(values.cost(), move |at| match sources.get(&(at / width)) {
            Some(source) => values.at(source.ok_or(Error::UndefinedValues)? * width + at % width),
            None => Scalar::Int(0).cast(dtype),
        })
    }

    /// Read from the indices as they are now, since another name may have written to them.
    fn places(&self) -> Result<Vec<i64>> {
        require_readable(self.nnz())?;
        let (sparse, nnz) = (self.dims().0, self.nnz() as usize);
        let coordinates = match &self.indices {
            Indices::Coo { coordinates, .. } => integers(coordinates)?,
            Indices::Csr { starts, columns } => {
                let (starts, columns) = (integers(starts)?, integers(columns)?);
                if !(starts.is_sorted() && starts[0] == 0 && starts.last() == Some(&self.nnz())) {
                    return Err(unchecked("order"));
                }
                let rows = starts.windows(2).zip(0..).flat_map(|(ends, row)| (ends[0]..ends[1]).map(move |_| row));
                rows.chain(columns).collect()
            }
        };
        let strides = Layout::contiguous(sparse)?;
        let place = |nth| {
            strides.dims().enumerate().try_fold(0, |place, (dim, (size, stride))| {
                let coordinate = coordinates[dim * nnz + nth];
                if (0..size).contains(&coordinate) { Ok(place + coordinate * stride) } else { Err(unchecked("range")) }
            })
        };
        (0..nnz).map(place).collect()
    }
}

fn listed(places: Vec<i64>) -> (i64, Places) {
    (places.len() as i64, Rc::new(move |nth| places[nth as usize]))
}

fn integers(indices: &Tensor) -> Result<Vec<i64>> {
    let integer = |value: Result<Scalar>| match value? {
        Scalar::Int(value) => Ok(value as i64),
        _ => Err(Error::UndefinedValues),
    };
    indices.elements().read()?.map(integer).collect()
}

fn unchecked(what: &str) -> Error {
    Error::Undefined(format!("the sparse tensor's indices are out of {what}, which PyTorch does not check"))
}
