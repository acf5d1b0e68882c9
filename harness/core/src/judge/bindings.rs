//! The judge's own record of which names are alive, and on which storages.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    case::{Call, Operation, Product},
    fact::{About, Fact},
};

#[derive(Default)]
pub(super) struct Bindings {
    names: HashMap<String, Binding>,
    holders: HashMap<u64, BTreeSet<String>>,
    /// The bytes of the live storages whose place is known, each with the figure that counts it.
    sizes: HashMap<u64, (Fact, u64)>,
    totals: BTreeMap<Fact, u128>,
    families: u64,
    open_blocks: i64,
    /// The names that the last step unbound, with their storages.
    dropped: Vec<(String, u64)>,
}

struct Binding {
    about: About,
    storages: Vec<u64>,
    /// A tensor and its views have the same.
    family: u64,
}

impl Bindings {
    /// Autocast keeps its casts until its block ends.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.open_blocks == 0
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

    /// A name on this one's storage that is no view of the same tensor.
    pub fn copy_sharing_with(&self, name: &str) -> Option<&str> {
        let Binding { storages, family, .. } = self.names.get(name)?;
        storages.iter().flat_map(|&storage| self.holders(storage)).find(|&other| self.names[other].family != *family)
    }

    /// The least that a figure can be.
    pub fn bytes_in(&self, figure: Fact) -> u128 {
        self.totals.get(&figure).copied().unwrap_or(0)
    }

    /// A name that the last step unbound, and another that keeps its storage alive.
    pub fn pinned(&self) -> Option<(&str, &str)> {
        self.dropped.iter().find_map(|(name, storage)| Some((name.as_str(), self.holders(*storage).next()?)))
    }

    /// What the facts of a step will describe, besides the machine.
    pub fn subject_of(&self, call: &Call) -> Option<About> {
        match (&call.out, call.operation.product()) {
            (_, Product::Figures(about)) => Some(about),
            (Some(_), product) => Some(product.about()),
            (None, _) => Some(self.names.get(call.subject()?)?.about),
        }
    }

    /// Follows a step that succeeded. `size` is that of its result's storage, with the figure that counts it.
    pub fn apply(&mut self, call: &Call, storages: Vec<u64>, size: Option<(Fact, u64)>) {
        self.dropped.clear();
        self.open_blocks +=
            i64::from(call.operation.opens_block()) - i64::from(matches!(call.operation, Operation::End));
        if matches!(call.operation, Operation::Del) {
            call.of.iter().for_each(|name| self.unbind(name));
        }
        if let (Some(out), Some(about @ (About::Tensor | About::Module | About::Optimizer))) =
            (&call.out, self.subject_of(call))
        {
            self.families += 1;
            let shares = |name: &&str| self.storages_of(name).iter().any(|storage| storages.contains(storage));
            let base = match call.operation.product() {
                Product::Fresh => None,
                Product::Any => storages.iter().find_map(|&storage| self.holders(storage).next()),
                _ => call.of.iter().map(String::as_str).find(shares),
            };
            let family = base.map_or(self.families, |base| self.names[base].family);
            self.unbind(out);
            if let (&[storage], Some((figure, bytes))) = (&storages[..], size)
                && !self.sizes.contains_key(&storage)
            {
                self.sizes.insert(storage, (figure, bytes));
                *self.totals.entry(figure).or_default() += u128::from(bytes);
            }
            for &storage in &storages {
                self.holders.entry(storage).or_default().insert(out.clone());
            }
            self.names.insert(out.clone(), Binding { about, storages, family });
        }
    }

    /// The tensors whose storage the target has not told, in alphabetical order.
    pub fn unplaced(&self) -> Vec<String> {
        let is_unplaced = |binding: &Binding| binding.about == About::Tensor && binding.storages.is_empty();
        self.names().into_iter().filter(|name| is_unplaced(&self.names[name])).collect()
    }

    /// It is taken for a view of whatever has one of those storages.
    pub fn place(&mut self, name: &str, storages: Vec<u64>) {
        let base = storages.iter().find_map(|&storage| self.holders(storage).next()).unwrap_or(name);
        let family = self.names[base].family;
        storages.iter().for_each(|&storage| _ = self.holders.entry(storage).or_default().insert(name.into()));
        self.names.insert(name.into(), Binding { about: About::Tensor, storages, family });
    }

    fn unbind(&mut self, name: &str) {
        let Some((name, Binding { storages, .. })) = self.names.remove_entry(name) else { return };
        for storage in storages {
            if let Some(holders) = self.holders.get_mut(&storage) {
                holders.remove(&name);
                if holders.is_empty() {
                    self.holders.remove(&storage);
                    if let Some((figure, bytes)) = self.sizes.remove(&storage) {
                        *self.totals.entry(figure).or_default() -= u128::from(bytes);
                    }
                }
            }
            self.dropped.push((name.clone(), storage));
        }
    }
}
