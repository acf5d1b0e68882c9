//! `torch.utils.checkpoint`, with `use_reentrant=False`: nothing is saved, and the backward pass runs the function again.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use super::{Autograd, Modes, Variable, autocast::Dtypes, variable::Mention};
use crate::{Error, Result, Tensor};

type Function = dyn Fn(&Autograd) -> Result<Variable>;
type Slot = RefCell<Option<Tensor>>;

/// It lives, and keeps the function's inputs, while any node may yet need what it would have saved.
pub(super) struct Checkpoint {
    function: Box<Function>,
    /// Each with the version that it had.
    inputs: Vec<(Tensor, u64, Mention)>,
    autocast: Dtypes,
    slots: RefCell<Vec<Weak<Slot>>>,
    /// The backward pass in which the slots were last filled.
    filled_in: Cell<u64>,
}

#[derive(Clone)]
pub(super) enum Saving {
    Deferring(Rc<Checkpoint>),
    /// With the number of the next slot.
    Recomputing(Rc<Checkpoint>, Rc<Cell<usize>>),
}

/// A tensor that was not saved.
pub(super) struct Deferred(Rc<Checkpoint>, Rc<Slot>);

impl Autograd {
    /// `inputs` are the tensors that `function` reads.
    pub fn checkpoint(
        &self,
        inputs: &[&Variable],
        function: impl Fn(&Self) -> Result<Variable> + 'static,
    ) -> Result<Variable> {
        let Modes { is_no_grad, autocast, saving } = self.0.modes.borrow().clone();
        if saving.is_some() {
            return Err(Error::Unmodelled("one checkpoint inside another".into()));
        }
        let inputs = inputs
            .iter()
            .map(|input| (input.detach(), input.version(), input.base().unwrap_or(input).mention()))
            .collect();
        let (slots, filled_in) = Default::default();
        let checkpoint = Rc::new(Checkpoint { function: Box::new(function), inputs, autocast, slots, filled_in });
        let saving = (!is_no_grad).then(|| Saving::Deferring(checkpoint.clone()));
        let result = self.within(|modes| modes.saving = saving, || (checkpoint.function)(self));
        checkpoint.require_unchanged().and(result)
    }

    /// Takes over a tensor that an operation would save, if a checkpoint is running.
    pub(super) fn defer(&self, tensor: &Tensor) -> Result<Option<Deferred>> {
        match &self.0.modes.borrow().saving {
            None => Ok(None),
            Some(Saving::Deferring(checkpoint)) => {
                let slot = Rc::default();
                checkpoint.slots.borrow_mut().push(Rc::downgrade(&slot));
                Ok(Some(Deferred(checkpoint.clone(), slot)))
            }
            Some(Saving::Recomputing(checkpoint, next)) => {
                let (slots, nth) = (checkpoint.slots.borrow(), next.replace(next.get() + 1));
                if let Some(slot) = slots.get(nth).and_then(Weak::upgrade) {
                    slot.replace(Some(tensor.clone()));
                }
                // What follows the last of them is not run.
                if nth + 1 == slots.len() { Err(Error::Recomputed) } else { Ok(None) }
            }
        }
    }
}

impl Checkpoint {
    fn require_unchanged(&self) -> Result<()> {
        match self.inputs.iter().all(|(input, version, _)| input.version() == *version) {
            true => Ok(()),
            false => Err(Error::Unmodelled("writing to an input of a checkpoint".into())),
        }
    }
}

impl Deferred {
    /// The first to be asked for in a pass runs the function for all.
    pub fn recomputed(&self, torch: &Autograd, pass: u64) -> Result<Tensor> {
        let Self(checkpoint, slot) = self;
        let unmodelled = || Error::Unmodelled("a checkpoint that runs otherwise the second time".into());
        if checkpoint.filled_in.replace(pass) != pass {
            checkpoint.require_unchanged()?;
            let saving = Some(Saving::Recomputing(checkpoint.clone(), Rc::default()));
            let as_before = Modes { is_no_grad: false, autocast: checkpoint.autocast, saving };
            match torch.within(|modes| *modes = as_before, || (checkpoint.function)(torch)) {
                Err(Error::Recomputed) => {}
                other => return Err(other.err().unwrap_or_else(unmodelled)),
            }
        }
        slot.take().ok_or_else(unmodelled)
    }
}
