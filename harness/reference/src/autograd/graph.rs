//! The graph: a node for each operation, which holds what that saved.

use std::{cell::RefCell, rc::Rc};

use super::{Autograd, Variable, checkpoint::Deferred, variable::Mention};
use crate::{DType, Error, Location, Result, Tensor, error::require};

pub(super) struct Node {
    /// Of the nodes that are ready, the one with the greatest runs first.
    pub order: u64,
    /// For each input that requires a gradient.
    pub inputs: Vec<Option<Rc<Node>>>,
    /// Those of its result, which its gradient must have.
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub location: Location,
    pub work: Work,
}

pub(super) enum Work {
    Accumulate(Variable),
    Formula(RefCell<Vec<Saved>>, Box<Formula>),
}

/// Gives a gradient for each input.
type Formula = dyn Fn(&Flow) -> Result<Vec<Option<Variable>>>;

pub(super) enum Saved {
    Unneeded,
    Kept {
        tensor: Tensor,
        /// That which it must still have.
        version: u64,
        /// PyTorch holds an input itself, and with it any history that it gets later.
        _input: Option<Mention>,
    },
    Deferred(Deferred),
    Released,
}

impl Saved {
    pub fn unpack(&self, torch: &Autograd, pass: u64) -> Result<Option<Variable>> {
        match self {
            Self::Unneeded => Ok(None),
            Self::Kept { tensor, version, .. } => {
                require!(tensor.version() == *version, "a tensor that the gradient needs was changed in place");
                Ok(Some(tensor.clone().into()))
            }
            Self::Deferred(deferred) => deferred.recomputed(torch, pass).map(|tensor| Some(tensor.into())),
            Self::Released => Err(Error::Invalid("an earlier backward pass has freed what this one needs".into())),
        }
    }
}

impl Node {
    pub fn leaf(leaf: &Variable) -> Self {
        Self::of(u64::MAX, Vec::new(), leaf, Work::Accumulate(leaf.clone()))
    }

    fn of(order: u64, inputs: Vec<Option<Rc<Self>>>, result: &Variable, work: Work) -> Self {
        Self { order, inputs, shape: result.shape().into(), dtype: result.dtype(), location: result.location(), work }
    }
}

/// A loop can make a chain far longer than the stack is deep, so the outermost drop does the work of those within it.
impl Drop for Node {
    fn drop(&mut self) {
        type Held = (Vec<Option<Rc<Node>>>, Vec<Saved>);
        thread_local!(static PENDING: RefCell<Option<Vec<Held>>> = const { RefCell::new(None) });
        let Work::Formula(saved, _) = &self.work else { return };
        let is_outermost = PENDING.with_borrow(Option::is_none);
        PENDING.with_borrow_mut(|pending| {
            pending.get_or_insert_default().push((std::mem::take(&mut self.inputs), saved.take()))
        });
        if is_outermost {
            while let Some(held) = PENDING.with_borrow_mut(|pending| pending.as_mut()?.pop()) {
                drop(held);
            }
            PENDING.set(None);
        }
    }
}

/// What a formula has to work with.
pub(super) struct Flow<'a> {
    pub torch: &'a Autograd,
    pub grad: &'a Variable,
    pub node: &'a Node,
    pub saved: Vec<Option<Variable>>,
}

impl Flow<'_> {
    /// By the order in which they were saved.
    pub fn saved(&self, nth: usize) -> &Variable {
        self.saved[nth].as_ref().expect("a formula saves what it uses")
    }

    /// Works out the gradient of an input, given that input's shape, if it needs one.
    pub fn to(&self, input: usize, gradient: impl FnOnce(&[i64]) -> Result<Variable>) -> Result<Option<Variable>> {
        self.node.inputs.get(input).and_then(Option::as_ref).map(|node| gradient(&node.shape)).transpose()
    }
}

/// The node of an operation that is under way. It does nothing unless some input needs a gradient.
pub(super) struct Draft<'a> {
    torch: &'a Autograd,
    /// Empty if it does nothing.
    inputs: Vec<Option<Rc<Node>>>,
    saved: Vec<Saved>,
}

impl Autograd {
    pub(super) fn draft<'a>(&self, inputs: impl IntoIterator<Item = &'a Variable> + Clone) -> Result<Draft<'_>> {
        let mut draft = Draft { torch: self, inputs: Vec::new(), saved: Vec::new() };
        if self.is_recording() && inputs.clone().into_iter().any(Variable::requires_grad) {
            for input in inputs {
                input.require_known_history()?;
                if input.requires_grad() || input.layout().nelement() == 0 {
                    input.require_computable()?;
                }
                draft.inputs.push(input.node());
            }
        }
        Ok(draft)
    }

    /// For an operation whose gradient is not modelled.
    pub fn require_untracked<'a>(&self, name: &str, mut inputs: impl Iterator<Item = &'a Variable>) -> Result<()> {
        match self.is_recording() && inputs.any(Variable::requires_grad) {
            true => Err(Error::Unmodelled(format!("the gradient of `{name}`"))),
            false => Ok(()),
        }
    }
}

impl Draft<'_> {
    pub fn is_wanted(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub fn needs(&self, input: usize) -> bool {
        self.inputs.get(input).is_some_and(Option::is_some)
    }

    /// For an input, before the operation runs.
    pub fn save(&mut self, input: &Variable) -> Result<()> {
        self.add(input, Some(input.base().unwrap_or(input)))
    }

    pub fn save_result(&mut self, result: &Tensor) -> Result<()> {
        self.add(result, None)
    }

    fn add(&mut self, tensor: &Tensor, input: Option<&Variable>) -> Result<()> {
        if self.is_wanted() {
            let kept = || Saved::Kept {
                tensor: tensor.clone(),
                version: tensor.version(),
                _input: input.map(Variable::mention),
            };
            self.saved.push(self.torch.defer(tensor)?.map_or_else(kept, Saved::Deferred));
        }
        Ok(())
    }

    /// Saves it only if that input needs a gradient.
    pub fn save_for(&mut self, input: usize, tensor: &Variable) -> Result<()> {
        if self.is_wanted() && !self.needs(input) {
            self.saved.push(Saved::Unneeded);
            return Ok(());
        }
        self.save(tensor)
    }

    /// No checkpoint takes it over.
    pub fn keep(&mut self, tensor: Tensor) {
        self.saved.push(Saved::Kept { tensor, version: 0, _input: None });
    }

    pub fn finish(
        self,
        result: Variable,
        formula: impl Fn(&Flow) -> Result<Vec<Option<Variable>>> + 'static,
    ) -> Result<Variable> {
        if self.is_wanted() && (result.dtype().is_floating() || result.dtype().is_complex()) {
            result.require_computable()?;
            let work = Work::Formula(self.saved.into(), Box::new(formula));
            result.set_node(Node::of(self.torch.tick(), self.inputs, &result, work));
        }
        Ok(result)
    }

    /// For an operation with one input. `formula` is also given that input's shape.
    pub fn finish_unary(
        self,
        result: Variable,
        formula: impl Fn(&Flow, &[i64]) -> Result<Variable> + 'static,
    ) -> Result<Variable> {
        self.finish(result, move |flow| Ok(vec![flow.to(0, |shape| formula(flow, shape))?]))
    }
}
