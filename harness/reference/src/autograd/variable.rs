//! A tensor with its place in the graph.

use std::{
    cell::RefCell,
    ops::Deref,
    rc::{Rc, Weak},
};

use super::graph::Node;
use crate::{DType, Error, Layout, Location, MemoryFormat, Release, Result, Tensor, error::require};

/// Cloning gives another handle on the same one, like a second name in Python.
#[derive(Clone)]
pub struct Variable(Rc<Inner>);

/// It refers to a variable, and does not keep it alive.
pub(super) struct Mention(Weak<Inner>);

impl Mention {
    /// No other variable has it while this lasts.
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

struct Inner {
    tensor: Tensor,
    /// What it is a view of, and how often the storage had been written when it was made.
    base: Option<(Variable, u64)>,
    history: RefCell<History>,
    grad: RefCell<Option<(Variable, Mention)>>,
}

#[derive(Default)]
enum History {
    #[default]
    Untracked,
    /// With the node that adds to its gradient, while any graph has that.
    Leaf(Weak<Node>),
    Made(Rc<Node>),
}

impl From<Tensor> for Variable {
    fn from(tensor: Tensor) -> Self {
        Self::of(tensor, None)
    }
}

impl Deref for Variable {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0.tensor
    }
}

impl Variable {
    fn of(tensor: Tensor, base: Option<(Self, u64)>) -> Self {
        Self(Rc::new(Inner { tensor, base, history: RefCell::default(), grad: RefCell::default() }))
    }

    /// `tensor` lies on this one's storage.
    pub(super) fn view(&self, tensor: Tensor) -> Self {
        Self::of(tensor, Some((self.base().unwrap_or(self).clone(), self.version())))
    }

    pub fn requires_grad(&self) -> bool {
        self.is_tracked() || self.base().is_some_and(Self::is_tracked)
    }

    /// `Tensor.requires_grad_`.
    pub fn set_requires_grad(&self, is_wanted: bool) -> Result<()> {
        self.require_known_history()?;
        require!(
            !is_wanted || self.dtype().is_floating() || self.dtype().is_complex(),
            "{} has no gradients",
            self.dtype()
        );
        let mut history = self.0.history.borrow_mut();
        match (&*history, is_wanted) {
            (History::Untracked, true) => *history = History::Leaf(Weak::new()),
            (History::Leaf(node), false) if node.strong_count() > 0 => {
                return Err(Error::Unmodelled("freezing a tensor that a graph still uses".into()));
            }
            (History::Leaf(_), false) => *history = History::Untracked,
            (History::Made(_), false) => return Err(Error::Invalid("only a leaf can stop requiring gradients".into())),
            _ => {}
        }
        Ok(())
    }

    pub fn grad(&self) -> Option<Self> {
        self.0.grad.borrow().as_ref().map(|(grad, _)| grad.clone())
    }

    pub fn zero_grad(&self) {
        self.0.grad.take();
    }

    pub(super) fn set_grad(&self, grad: Self) {
        self.0.grad.replace(Some((grad.clone(), grad.mention())));
    }

    pub(super) fn shape(&self) -> &[i64] {
        self.layout().shape()
    }

    pub(super) fn rank(&self) -> usize {
        self.layout().rank()
    }

    pub(super) fn base(&self) -> Option<&Self> {
        self.0.base.as_ref().map(|(base, _)| base)
    }

    fn is_tracked(&self) -> bool {
        !matches!(*self.0.history.borrow(), History::Untracked)
    }

    pub(super) fn is_leaf(&self) -> bool {
        !matches!(*self.0.history.borrow(), History::Made(_))
    }

    /// Whether this is the only handle.
    pub(super) fn is_unshared(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub(super) fn mention(&self) -> Mention {
        Mention(Rc::downgrade(&self.0))
    }

    /// Whether a graph or a leaf holds it. History that it got now could lead back to its holder, and never be freed.
    pub(super) fn is_mentioned(&self) -> bool {
        Rc::weak_count(&self.0) > 0
    }

    /// PyTorch works a view's history out afresh once its base has been written.
    pub(super) fn require_known_history(&self) -> Result<()> {
        match &self.0.base {
            Some((base, version)) if base.is_tracked() && (self.is_leaf() || *version != self.version()) => {
                Err(Error::Unmodelled(
                    "gradients through a view that was made without them, or whose base has changed".into(),
                ))
            }
            _ => Ok(()),
        }
    }

    /// The node that its gradient goes to.
    pub(super) fn node(&self) -> Option<Rc<Node>> {
        match &mut *self.0.history.borrow_mut() {
            History::Untracked => None,
            History::Made(node) => Some(node.clone()),
            History::Leaf(weak) => {
                let node = weak.upgrade().unwrap_or_else(|| Rc::new(Node::leaf(self)));
                *weak = Rc::downgrade(&node);
                Some(node)
            }
        }
    }

    pub(super) fn set_node(&self, node: Node) {
        self.0.history.replace(History::Made(Rc::new(node)));
    }

    /// A new tensor where this one is.
    pub(super) fn beside(&self, layout: Layout, dtype: DType) -> Result<Self> {
        self.machine().allocate(layout, dtype, self.location()).map(Self::from)
    }

    /// A new, contiguous tensor of this one's dtype.
    pub(super) fn new_empty(&self, shape: &[i64]) -> Result<Self> {
        self.beside(Layout::contiguous(shape)?, self.dtype())
    }

    /// `torch.empty_like`.
    pub(super) fn empty_like(&self) -> Result<Self> {
        self.empty_like_in(self.dtype())
    }

    pub(super) fn empty_like_in(&self, dtype: DType) -> Result<Self> {
        self.beside(self.layout().like(MemoryFormat::Preserve)?, dtype)
    }

    pub(super) fn is_on_device(&self) -> bool {
        self.location() == Location::Cuda
    }

    /// Gradients and the operations that compute are modelled only for what models are made of.
    pub(super) fn require_computable(&self) -> Result<()> {
        let what = match self.dtype() {
            _ if self.machine().release() < Release::V2_16 => "an older PyTorch".into(),
            _ if self.location() == Location::Meta => "meta tensors".into(),
            _ if self.layout().nelement() == 0 => "tensors with no elements".into(),
            DType::Float16 | DType::BFloat16 | DType::Float32 | DType::Float64 => return Ok(()),
            dtype => dtype.to_string(),
        };
        Err(Error::Unmodelled(format!("computation or gradients with {what}")))
    }
}
