//! Typed reading of a snapshot's dicts, within a budget.

use crate::pickle::{Id, Pickle, Value};

/// Says what is wrong with a value. The caller adds where it is.
pub(super) type Result<T> = std::result::Result<T, String>;

/// A few bytes of pickle can name one long list many times over. Reading is charged for, so that it stays linear.
pub(super) struct Budget(usize);

impl Budget {
    pub fn for_length(bytes: usize) -> Self {
        Self(bytes.saturating_mul(4))
    }

    pub fn spend(&mut self, items: usize) -> Result<()> {
        self.0 = self.0.checked_sub(items).ok_or("it repeats its own parts far more than any real one")?;
        Ok(())
    }
}

/// Picks fields out of dicts. Most dicts have the same keys as the last, so where the fields lie is remembered.
pub(super) struct Columns<'a, const N: usize> {
    names: &'static [&'static str; N],
    keys: &'a [Id],
    places: [usize; N],
}

impl<'a, const N: usize> Columns<'a, N> {
    pub fn new(names: &'static [&'static str; N]) -> Self {
        Self { names, keys: &[], places: [usize::MAX; N] }
    }

    #[inline(always)]
    pub fn of(&mut self, pickle: &'a Pickle, dict: Id, budget: &mut Budget) -> Result<[Field<'a>; N]> {
        let dict = pickle.dict(dict).ok_or("it is not a dict")?;
        budget.spend(1)?;
        if !std::ptr::eq(dict.keys, self.keys) {
            budget.spend(dict.keys.len())?;
            let place = |name| dict.keys.iter().rposition(|&key| pickle.text(key) == Some(name));
            (self.keys, self.places) = (dict.keys, self.names.map(|name| place(name).unwrap_or(usize::MAX)));
        }
        let mut fields = [Field { pickle, name: &"", id: None }; N];
        for (column, field) in fields.iter_mut().enumerate() {
            (field.name, field.id) = (&self.names[column], dict.values.get(self.places[column]).copied());
        }
        Ok(fields)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pickle: &'a Pickle,
    /// A thin pointer, since only an error reads it and every event copies it.
    name: &'static &'static str,
    pub id: Option<Id>,
}

impl<'a> Field<'a> {
    /// A field that is missing is `None`, as one that Python set to `None` is.
    pub fn value(self) -> Value<'a> {
        let Some(id) = self.id else { return Value::None };
        self.pickle.get(id)
    }

    #[inline(always)]
    pub fn is_not(self, wanted: &str) -> String {
        let name = self.name;
        if self.id.is_some() { format!("`{name}` is not {wanted}") } else { format!("`{name}` is missing") }
    }

    /// PyTorch has written addresses and handles both signed and unsigned.
    #[inline(always)]
    pub fn bits(self) -> Result<u64> {
        if let Some(int) = self.id.and_then(|id| self.pickle.int(id)) {
            return Ok(int as u64);
        }
        match self.value() {
            Value::BigInt(&[a, b, c, d, e, f, g, h, 0]) => Ok(u64::from_le_bytes([a, b, c, d, e, f, g, h])),
            _ => Err(self.is_not("a 64-bit integer")),
        }
    }

    #[inline(always)]
    pub fn bits_or(self, default: u64) -> Result<u64> {
        if self.id.is_none() { Ok(default) } else { self.bits() }
    }

    /// The size of what starts at `address`.
    #[inline(always)]
    pub fn size_at(self, address: u64) -> Result<u64> {
        let size = self.bits()?;
        let possible = (1..=super::MAX_SIZE).contains(&size) && address.checked_add(size).is_some();
        if possible { Ok(size) } else { Err(self.is_not("a size that memory can have")) }
    }

    #[inline(always)]
    pub fn text(self) -> Result<&'a str> {
        self.id.and_then(|id| self.pickle.text(id)).ok_or_else(|| self.is_not("text"))
    }

    /// A list that is missing is empty.
    #[inline(always)]
    pub fn list(self) -> Result<&'a [Id]> {
        match self.id.and_then(|id| self.pickle.sequence(id)) {
            Some(items) => Ok(items),
            None if self.id.is_none() || self.value() == Value::None => Ok(&[]),
            None => Err(self.is_not("a list")),
        }
    }
}
