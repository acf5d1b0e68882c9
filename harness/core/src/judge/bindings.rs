//! The judge's own record of which names are alive, and on which storages.

use std::collections::{BTreeSet, HashMap};

use crate::{
    case::{Call, Operation, Product},
    fact::About,
};

#[derive(Default)]
pub(super) struct Bindings {
    names: HashMap<String, Binding>,
    holders: HashMap<u64, BTreeSet<String>>,
    /// The names that the last step unbound, with their storages.
    dropped: Vec<(String, u64)>,
}

struct Binding {
    about: About,
    storages: Vec<u64>,
}

impl Bindings {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.names.keys().cloned().collect();
        names.sort_unstable();
        names
    }

    pub fn storages_of(&self, name: &str) -> &[u64] {
        self.names.get(name).map_or(&[], |binding| &binding.storages)
    }

    /// The other names on any of these storages, in alphabetical order.
    pub fn sharers(&self, name: &str, storages: &[u64]) -> Vec<String> {
        let holders: BTreeSet<_> = storages.iter().flat_map(|&storage| self.holders(storage)).collect();
        holders.into_iter().filter(|&other| other != name).map(String::from).collect()
    }

    /// The names on a storage, in alphabetical order.
    pub fn holders(&self, storage: u64) -> impl Iterator<Item = &str> {
        self.holders.get(&storage).into_iter().flatten().map(String::as_str)
    }

    /// A name that the last step unbound, and another that keeps its storage alive.
    pub fn pinned(&self) -> Option<(&str, &str)> {
        self.dropped.iter().find_map(|(name, storage)| Some((name.as_str(), self.holders(*storage).next()?)))
    }

    /// What the facts of a step will describe, besides the machine.
    pub fn subject_of(&self, call: &Call) -> Option<About> {
        match (&call.out, call.operation.product()) {
            (_, Product::Figures(about)) => Some(about),
            (Some(_), Product::Module) => Some(About::Module),
            (Some(_), _) => Some(About::Tensor),
            (None, _) => Some(self.names.get(call.subject()?)?.about),
        }
    }

    /// Follows a step that succeeded.
    pub fn apply(&mut self, call: &Call, storages: Vec<u64>) {
        self.dropped.clear();
        if matches!(call.operation, Operation::Del) {
            call.of.iter().for_each(|name| self.unbind(name));
        }
        if let (Some(out), Some(about @ (About::Tensor | About::Module))) = (&call.out, self.subject_of(call)) {
            self.unbind(out);
            for &storage in &storages {
                self.holders.entry(storage).or_default().insert(out.clone());
            }
            self.names.insert(out.clone(), Binding { about, storages });
        }
    }

    fn unbind(&mut self, name: &str) {
        let Some((name, Binding { storages, .. })) = self.names.remove_entry(name) else { return };
        for storage in storages {
            if let Some(holders) = self.holders.get_mut(&storage) {
                holders.remove(&name);
                if holders.is_empty() {
                    self.holders.remove(&storage);
                }
            }
            self.dropped.push((name.clone(), storage));
        }
    }
}
