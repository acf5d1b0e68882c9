//! A vector whose places are reused, so that items can link to each other by index.

use std::{
    num::NonZeroU32,
    ops::{Index, IndexMut},
};

/// A place in an [`Arena`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(NonZeroU32);

impl Id {
    pub const FIRST: Self = Self(NonZeroU32::MIN);

    #[inline]
    pub fn slot(self) -> usize {
        self.0.get() as usize
    }
}

/// A removed item stays in place until that is reused, which keeps look-ups free of checks.
///
/// `None` is an index too, of a spare item. So a link is followed with no branch on whether there is one, which the
/// processor could not predict.
pub(super) struct Arena<T> {
    items: Vec<T>,
    vacant: Vec<Id>,
}

impl<T> Arena<T> {
    pub fn new(spare: T) -> Self {
        Self { items: vec![spare], vacant: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, item: T) -> Id {
        if let Some(id) = self.vacant.pop() {
            self[id] = item;
            return id;
        }
        let id = u32::try_from(self.items.len()).ok().and_then(NonZeroU32::new).expect("under 2^32 items");
        self.items.push(item);
        Id(id)
    }

    #[inline]
    pub fn remove(&mut self, id: Id) {
        self.vacant.push(id);
    }

    pub fn len(&self) -> usize {
        self.items.len() - 1 - self.vacant.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let mut live = vec![true; self.items.len()];
        self.vacant.iter().for_each(|id| live[id.slot()] = false);
        self.items.iter().zip(live).skip(1).filter_map(|(item, live)| live.then_some(item))
    }
}

impl<T, I: Into<Option<Id>>> Index<I> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.into().map_or(0, Id::slot)]
    }
}

impl<T, I: Into<Option<Id>>> IndexMut<I> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.into().map_or(0, Id::slot)]
    }
}
