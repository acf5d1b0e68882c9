//! Tensor data as recipes. Nothing is computed until a value is read, and then only that value.

use std::rc::Rc;

use crate::{DType, Error, Layout, Release, Result, Scalar};

/// The most elements that are read at once: for a list of values, or as a mask.
const MAX_READ: i64 = 1 << 26;
/// The most recipes that one read may pass through. It bounds time and recursion.
const MAX_COST: usize = 500;
/// Storages up to this many elements are written out when they reach [`MAX_COST`], so that their history can go on.
const MAX_WRITTEN_OUT: i64 = 1 << 12;

/// A sequence of values, read by position.
#[derive(Clone)]
pub(super) enum Values {
    /// The same answer everywhere.
    Uniform(Result<Scalar>),
    Computed {
        cost: usize,
        at: Rc<dyn Fn(i64) -> Result<Scalar>>,
    },
}

impl Values {
    pub const UNDEFINED: Self = Self::Uniform(Err(Error::UndefinedValues));

    /// A recipe whose inputs cost `input_cost` to read.
    pub fn computed(input_cost: usize, at: impl Fn(i64) -> Result<Scalar> + 'static) -> Self {
        Self::Computed { cost: input_cost + 1, at: Rc::new(at) }
    }

    pub fn listed(values: Vec<Result<Scalar>>) -> Self {
        Self::computed(0, move |at| values[at as usize].clone())
    }

    pub fn at(&self, position: i64) -> Result<Scalar> {
        match self {
            Self::Uniform(value) => value.clone(),
            Self::Computed { at, .. } => at(position),
        }
    }

    pub fn cost(&self) -> usize {
        match self {
            Self::Uniform(_) => 0,
            Self::Computed { cost, .. } => *cost,
        }
    }

    /// Position `at` of the result is position `source(at)` of these.
    pub fn rearranged(self, source: impl Fn(i64) -> i64 + 'static) -> Self {
        match self {
            Self::Uniform(_) => self,
            _ => Self::computed(self.cost(), move |at| self.at(source(at))),
        }
    }

    pub fn map(self, change: impl Fn(Scalar) -> Result<Scalar> + 'static) -> Self {
        match self {
            Self::Uniform(value) => Self::Uniform(value.and_then(change)),
            _ => Self::computed(self.cost(), move |at| change(self.at(at)?)),
        }
    }

    pub fn zip(self, other: Self, combine: impl Fn(Scalar, Scalar) -> Scalar + 'static) -> Self {
        match (&self, &other) {
            (Self::Uniform(Err(_)), _) => self,
            (_, Self::Uniform(Err(_))) => other,
            (Self::Uniform(Ok(a)), Self::Uniform(Ok(b))) => Self::Uniform(Ok(combine(*a, *b))),
            _ => Self::computed(self.cost() + other.cost(), move |at| Ok(combine(self.at(at)?, other.at(at)?))),
        }
    }

    /// The same `length` values at a cost within [`MAX_COST`].
    pub fn bounded(self, length: i64) -> Self {
        match self.cost() {
            ..=MAX_COST => self,
            _ if length <= MAX_WRITTEN_OUT => Self::listed((0..length).map(|at| self.at(at)).collect()),
            _ => Self::Uniform(Err(Error::PastLimit(format!(
                "values of a tensor of over {MAX_WRITTEN_OUT} elements are followed through {MAX_COST} rewrites at most"
            )))),
        }
    }
}

pub(super) fn require_readable(count: i64) -> Result<()> {
    let too_many = || Error::PastLimit(format!("at most {MAX_READ} values are read at once, not {count}"));
    (count <= MAX_READ).then_some(()).ok_or_else(too_many)
}

/// A tensor's values at one moment.
#[derive(Clone)]
pub(super) struct Elements {
    stored: Values,
    layout: Layout,
}

impl Elements {
    pub fn new(stored: Values, layout: Layout) -> Self {
        Self { stored, layout }
    }

    fn len(&self) -> i64 {
        self.layout.nelement()
    }

    pub fn expand(self, shape: &[i64]) -> Result<Self> {
        Ok(Self { layout: self.layout.expand(shape)?, ..self })
    }

    /// The values in row-major order.
    pub fn in_order(self) -> Values {
        let Self { stored, layout } = self;
        let in_place = layout.offset() == 0 && layout.is_contiguous();
        if in_place { stored } else { stored.rearranged(move |nth| layout.position(nth)) }
    }

    /// The values in row-major order, converted from one dtype to another.
    pub fn cast(self, release: Release, from: DType, to: DType) -> Values {
        if from == to { self.in_order() } else { self.in_order().map(move |value| value.cast_in(release, to)) }
    }

    pub fn read(&self) -> Result<impl Iterator<Item = Result<Scalar>>> {
        require_readable(self.len())?;
        Ok((0..self.len()).map(|nth| self.stored.at(self.layout.position(nth))))
    }

    pub fn to_vec(&self) -> Result<Vec<Scalar>> {
        self.read()?.collect()
    }

    /// How many elements are true.
    pub fn count_true(&self) -> Result<i64> {
        match &self.stored {
            Values::Uniform(value) if self.len() > 0 => Ok(if value.clone()?.is_true() { self.len() } else { 0 }),
            _ => self.read()?.map(|value| Ok(i64::from(value?.is_true()))).sum(),
        }
    }

    /// The row-major numbers of the elements that are true.
    pub fn true_elements(&self) -> Result<Vec<i64>> {
        let keep = |(value, nth): (Result<Scalar>, i64)| value.map(|value| value.is_true().then_some(nth)).transpose();
        self.read()?.zip(0..).filter_map(keep).collect()
    }
}
