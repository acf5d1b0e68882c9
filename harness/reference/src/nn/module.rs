//! A model: layers that are repeated, tied and moved to a device.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Layer, Role, Slot};
use crate::{
    DType, Error, Layout, Location, Machine, Result, Storage,
    allocator::{Device, Stream},
    autograd::Variable,
    error::{add, mul, require},
};

/// The most layers and groups in a model, once repeats are written out.
pub const MAX_LAYERS: usize = 1_000_000;

/// A layer, or a group of entries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub layer: Option<Layer>,
    #[serde(default)]
    pub layers: Vec<Entry>,
    /// How many distinct copies there are; one by default.
    pub repeat: Option<u64>,
    pub name: Option<String>,
    /// The layer whose `weight` this one uses: the nearest earlier one of that name, or else the next.
    pub tied_to: Option<String>,
}

/// A model's memory, given back when dropped. A tied weight counts once.
#[derive(Default)]
pub struct Module {
    pub parameters: i64,
    pub parameter_bytes: i64,
    pub buffer_bytes: i64,
    pub(super) tensors: Vec<Variable>,
    /// Each with the places of its tensors among those.
    pub(super) layers: Vec<(Layer, Vec<usize>)>,
}

impl Module {
    /// As if the layers were built on the host, or else on the meta device, and moved with `.to(dtype=…, device=…)`.
    pub fn new(machine: &Machine, entries: &[Entry], dtype: DType, location: Location) -> Result<Self> {
        machine.require_dtype(dtype).and(machine.require_modelled(dtype))?;
        let mut plan = Plan::default();
        plan.add(entries)?;
        plan.tie()?;
        require!(dtype.is_floating() || dtype.is_complex(), "a module cannot be cast to {dtype}");
        let castable = dtype != DType::Float4E2M1FnX2 || plan.slots.iter().all(|slot| slot.nelement == 0);
        require!(castable, "PyTorch cannot convert weights to {dtype}");

        let mut module = Self::default();
        let mut moved = vec![None; plan.slots.len()];
        for mut placed in plan.layers {
            let first = module.tensors.len();
            for slot in &mut placed.slots {
                let place = *moved[*slot].get_or_insert(module.tensors.len());
                if place == module.tensors.len() {
                    module.hold(machine, &plan.slots[*slot], dtype, location)?;
                }
                *slot = place;
            }
            if location == Location::Cuda
                && matches!(dtype, DType::Float16 | DType::Float32 | DType::Float64)
                && let Some(nelement) = placed.layer.cudnn_buffer()?
            {
                machine.approximate("cuDNN gathers a recurrent layer into one buffer, which it may pad");
                let gathered = Variable::from(machine.allocate(Layout::contiguous(&[nelement])?, dtype, location)?);
                gathered.set_requires_grad(true)?;
                module.tensors.splice(first.., [gathered]);
            }
            module.layers.push((placed.layer.clone(), placed.slots));
        }
        Ok(module)
    }

    pub fn storages(&self) -> impl Iterator<Item = &Storage> {
        self.tensors.iter().map(|tensor| tensor.storage())
    }

    /// `Module.parameters`.
    pub fn trained(&self) -> impl Iterator<Item = &Variable> {
        self.tensors.iter().filter(|tensor| tensor.requires_grad())
    }

    fn hold(&mut self, machine: &Machine, slot: &Slot, dtype: DType, location: Location) -> Result<()> {
        let dtype = if slot.role == Role::Counter { DType::Int64 } else { dtype };
        let nbytes = mul(slot.nelement, dtype.size())?;
        let is_buffer = matches!(slot.role, Role::Buffer | Role::Counter);
        if is_buffer {
            self.buffer_bytes = add(self.buffer_bytes, nbytes)?;
        } else {
            self.parameters = add(self.parameters, slot.nelement)?;
            self.parameter_bytes = add(self.parameter_bytes, nbytes)?;
        }
        let layout = Layout::contiguous(if slot.nelement > 0 { &slot.shape } else { &[0] })?;
        let tensor = Variable::from(machine.allocate(layout, dtype, location)?);
        tensor.set_requires_grad(!is_buffer)?;
        self.tensors.push(tensor);
        if location == Location::Cuda && nbytes > 0 {
            // A copy from the host waits for the stream.
            machine.allocator().device_mut().synchronize(Stream::DEFAULT);
        }
        Ok(())
    }
}

/// A model with its repeats written out.
#[derive(Default)]
struct Plan<'a> {
    layers: Vec<Placed<'a>>,
    slots: Vec<Slot>,
    entries_seen: usize,
}

struct Placed<'a> {
    entry: &'a Entry,
    layer: &'a Layer,
    /// Indices into [`Plan::slots`].
    slots: Vec<usize>,
}

impl<'a> Plan<'a> {
    fn add(&mut self, entries: &'a [Entry]) -> Result<()> {
        for entry in entries {
            for _ in 0..entry.repeat.unwrap_or(1) {
                self.entries_seen += 1;
                if let Some(layer) = &entry.layer {
                    let first = self.slots.len();
                    self.slots.extend(layer.slots()?.0);
                    self.layers.push(Placed { entry, layer, slots: (first..self.slots.len()).collect() });
                }
                // No class has more than 20 tensors, except by stacking recurrent layers.
                if self.entries_seen.max(self.slots.len() / 20) > MAX_LAYERS {
                    return Err(too_many_layers());
                }
                self.add(&entry.layers)?;
            }
        }
        Ok(())
    }

    fn tie(&mut self) -> Result<()> {
        let named = |(at, placed): (usize, &Placed<'a>)| Some((placed.entry.name.as_deref()?, at));
        // Filled backwards, this starts with the first layer of each name.
        let mut nearest: HashMap<_, _> = self.layers.iter().enumerate().rev().filter_map(named).collect();
        for at in 0..self.layers.len() {
            if let Some(name) = self.layers[at].entry.tied_to.as_deref() {
                let owner = *nearest.get(name).ok_or_else(|| Error::Invalid(format!("no layer is named `{name}`")))?;
                require!(self.has_weight(owner) && self.has_weight(at), "a layer with no `weight` cannot be tied");
                self.layers[at].slots[0] = self.layers[owner].slots[0];
            }
            nearest.extend(named((at, &self.layers[at])));
        }
        Ok(())
    }

    /// A layer's `weight` is always its first tensor.
    fn has_weight(&self, layer: usize) -> bool {
        self.layers[layer].slots.first().is_some_and(|&slot| self.slots[slot].role == Role::Weight)
    }
}

pub(super) fn too_many_layers() -> Error {
    Error::PastLimit(format!("a module may have at most {MAX_LAYERS} layers"))
}
