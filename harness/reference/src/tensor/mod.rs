//! Tensors: a layout and a dtype over a shared storage.

mod copy;
mod create;
mod elementwise;
mod fill;
mod join;
mod kernels;
mod masked;
mod sparse;
mod values;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

pub use elementwise::{Binary, Operand};
pub use sparse::Sparse;
use values::{Elements, Values};

use crate::{
    DType, Error, Layout, Location, Machine, MemoryFormat, Release, Result, Scalar, Storage,
    error::{mul, require},
};

/// Cloning gives another handle on the same tensor, like a second name in Python.
#[derive(Clone)]
pub struct Tensor {
    layout: Layout,
    dtype: DType,
    data: Rc<Data>,
    /// A view keeps its base alive. That shows only if the base is sparse, and so has other storages.
    base: Option<Rc<Sparse>>,
}

struct Data {
    storage: Storage,
    /// What the storage holds, and the dtype in which it was written.
    contents: RefCell<(DType, Values)>,
    /// How often it has been written in place, by which autograd knows that what it saved is gone.
    version: Cell<u64>,
}

impl Tensor {
    fn over(storage: Storage, layout: Layout, dtype: DType) -> Self {
        let data = Rc::new(Data { storage, contents: RefCell::new((dtype, Values::UNDEFINED)), version: Cell::new(0) });
        Self { layout, dtype, data, base: None }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn storage(&self) -> &Storage {
        &self.data.storage
    }

    pub fn location(&self) -> Location {
        self.storage().location()
    }

    /// Elements times their size, which for an expanded tensor is more than its storage has.
    pub fn nbytes(&self) -> Result<i64> {
        mul(self.layout.nelement(), self.dtype.size())
    }

    /// The elements in row-major order.
    pub fn values(&self) -> Result<Vec<Scalar>> {
        self.elements().to_vec()
    }

    /// Another layout over the same storage: `x.view_with(|layout| layout.transpose(0, 1))`.
    pub fn view_with(&self, view: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        let layout = view(&self.layout)?;
        let (needed, held) = (mul(layout.extent()?, self.dtype.size())?, self.storage().nbytes());
        if needed > held && self.is_meta() {
            return Err(Error::Unmodelled("a view that reaches beyond a meta tensor's storage".into()));
        }
        require!(needed <= held, "the view needs {needed} bytes of a storage that has {held}");
        Ok(Self { layout, dtype: self.dtype, data: self.data.clone(), base: self.base.clone() })
    }

    pub fn detach(&self) -> Self {
        Self { base: None, ..self.clone() }
    }

    /// `Tensor.view(dtype)`.
    pub fn view_as(&self, dtype: DType) -> Result<Self> {
        self.machine().require_dtype(dtype)?;
        let layout = self.layout.reinterpret(self.dtype.size(), dtype.size())?;
        Ok(Self { layout, dtype, data: self.data.clone(), base: None })
    }

    /// A view where strides allow one, and otherwise a copy.
    pub fn reshape(&self, shape: &[i64]) -> Result<Self> {
        match self.layout.regroup(shape)? {
            Some(layout) => self.view_with(|_| Ok(layout)),
            None => self.copy(MemoryFormat::Contiguous)?.view_with(|layout| layout.view(shape)),
        }
    }

    pub fn flatten(&self, start_dim: i64, end_dim: i64) -> Result<Self> {
        self.layout.flattened_shape(start_dim, end_dim)?.map_or_else(|| Ok(self.clone()), |shape| self.reshape(&shape))
    }

    fn is_meta(&self) -> bool {
        self.location() == Location::Meta
    }

    /// The refusal of tensors that are on different devices.
    fn apart_from(&self, other: Location) -> Error {
        if [Location::Meta, Location::Cuda].iter().all(|place| [self.location(), other].contains(place)) {
            self.machine()
                .approximate("PyTorch may convert a device tensor before it refuses to mix it with a meta one");
        }
        Error::Invalid(format!("one tensor is on `{}` and one on `{}`", self.location().name(), other.name()))
    }

    fn release(&self) -> Release {
        self.machine().release()
    }

    pub(crate) fn version(&self) -> u64 {
        self.data.version.get()
    }

    fn note_write(&self) {
        self.data.version.update(|version| version + 1);
    }

    /// Whether no other tensor lies on its storage.
    pub(crate) fn owns_storage(&self) -> bool {
        Rc::strong_count(&self.data) == 1
    }

    pub(crate) fn machine(&self) -> &Machine {
        self.storage().machine()
    }

    /// The storage's present values, read as this tensor's dtype.
    fn stored(&self) -> Values {
        if self.is_meta() {
            return Values::Uniform(Err(Error::Undefined("a meta tensor has no values".into())));
        }
        let (dtype, values) = &*self.data.contents.borrow();
        if *dtype == self.dtype { values.clone() } else { Values::UNDEFINED }
    }

    fn store(&self, values: Values) {
        let values = values.bounded(self.storage().nbytes() / self.dtype.size());
        self.data.contents.replace((self.dtype, values));
    }

    /// The present elements. Later writes to the storage do not change them.
    fn elements(&self) -> Elements {
        Elements::new(self.stored(), self.layout.clone())
    }

    /// Gives a new, dense tensor its values, which are listed in row-major order.
    fn holding(self, values: Values) -> Self {
        let layout = self.layout.clone();
        self.store(if layout.is_contiguous() { values } else { values.rearranged(move |at| layout.nth_at(at)) });
        self
    }
}
