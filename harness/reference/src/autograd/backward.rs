//! The backward pass: the order of its nodes, and when it adds in place, copies or keeps a gradient.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, HashMap},
    rc::Rc,
};

use super::{
    Argument, Autograd, Variable,
    graph::{Flow, Node, Saved, Work},
};
use crate::{Binary, Error, Layout, MemoryFormat, Result, error::require};

/// A node that has all of its gradient. `BinaryHeap` breaks ties as the C++ library's heap does.
struct Ready(Rc<Node>, Variable);

impl Ord for Ready {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.order.cmp(&other.0.order)
    }
}

impl PartialOrd for Ready {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ready {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ready {}

/// How many gradients a node still waits for, and the sum of those that it has.
#[derive(Default)]
struct Waiting(usize, Option<Variable>);

impl Autograd {
    /// `Tensor.backward`.
    pub fn backward(&self, root: &Variable, gradient: Option<&Variable>, retains_graph: bool) -> Result<()> {
        let modes = self.0.modes.borrow().clone();
        if modes.autocast.is_on() || modes.saving.is_some() {
            return Err(Error::Unmodelled("`backward` under autocast or in a checkpoint".into()));
        }
        root.require_known_history()?;
        let node = root.node().ok_or_else(|| Error::Invalid("the tensor does not require gradients".into()))?;
        root.require_computable()?;
        // The caller keeps it until the pass is over.
        let first = match gradient {
            Some(given) => given.require_computable().map(|()| given.clone())?,
            None => {
                require!(root.layout().nelement() == 1, "a tensor of several elements needs a `gradient`");
                root.empty_like()?
            }
        };
        require!(
            first.shape() == root.shape(),
            "the gradient has shape {:?}, and not {:?}",
            first.shape(),
            root.shape()
        );
        if first.location() != root.location() || first.dtype() != root.dtype() {
            return Err(Error::Unmodelled("a `gradient` of another dtype or device".into()));
        }
        self.within(|modes| modes.is_no_grad = true, || self.run(Ready(node, first.clone()), retains_graph))
    }

    fn run(&self, root: Ready, retains_graph: bool) -> Result<()> {
        let (pass, mut waiting) = (self.tick(), count_uses(&root.0));
        let mut ready = BinaryHeap::from([root]);
        while let Some(Ready(node, grad)) = ready.pop() {
            let mut gradients = self.apply(&node, grad, pass)?;
            if let (Work::Formula(saved, _), false) = (&node.work, retains_graph) {
                let mut saved = saved.borrow_mut();
                saved.iter_mut().filter(|it| !matches!(it, Saved::Unneeded)).for_each(|it| *it = Saved::Released);
            }
            for (input, gradient) in node.inputs.iter().zip(&mut gradients) {
                let Some(input) = input else { continue };
                let Waiting(uses, sum) = waiting.get_mut(&Rc::as_ptr(input)).expect("every input was counted");
                *uses -= 1;
                // One that is added to another lives on until all of them have been passed on.
                match (&*sum, &*gradient) {
                    (Some(so_far), Some(_))
                        if so_far.is_unshared() && so_far.owns_storage() && so_far.layout().is_dense() => {}
                    (Some(so_far), Some(more)) => {
                        *sum = Some(self.binary(Binary::Add, so_far, Argument::Tensor(more))?)
                    }
                    _ => *sum = gradient.take(),
                }
                if let Some(sum) = sum.take_if(|_| *uses == 0) {
                    ready.push(Ready(input.clone(), sum));
                }
            }
        }
        Ok(())
    }

    fn apply(&self, node: &Node, grad: Variable, pass: u64) -> Result<Vec<Option<Variable>>> {
        let mut gradients = match &node.work {
            Work::Accumulate(leaf) => return accumulate(leaf, grad).map(|()| Vec::new()),
            Work::Formula(saved, formula) => {
                let saved = saved.borrow().iter().map(|saved| saved.unpack(self, pass)).collect::<Result<_>>()?;
                formula(&Flow { torch: self, grad: &grad, node, saved })?
            }
        };
        // Broadcasting and promotion are undone here, for every operation.
        for (input, gradient) in node.inputs.iter().zip(&mut gradients) {
            if let (Some(input), Some(gradient)) = (input, gradient) {
                if gradient.shape() != input.shape {
                    *gradient = self.sum_to(gradient, &input.shape)?;
                }
                *gradient = self.to(gradient, Some(input.dtype), None, None)?;
                *gradient = self.to(gradient, None, Some(input.location), None)?;
            }
        }
        Ok(gradients)
    }
}

fn count_uses(root: &Node) -> HashMap<*const Node, Waiting> {
    let (mut waiting, mut unvisited) = (HashMap::<_, Waiting>::new(), vec![root]);
    while let Some(node) = unvisited.pop() {
        for input in node.inputs.iter().flatten() {
            let Waiting(uses, _) = waiting.entry(Rc::as_ptr(input)).or_default();
            *uses += 1;
            unvisited.extend((*uses == 1).then_some(&**input));
        }
    }
    waiting
}

/// A leaf takes a gradient over if nothing else has it and it lies as the leaf does. Otherwise it makes a copy that does.
fn accumulate(leaf: &Variable, grad: Variable) -> Result<()> {
    if let Some(sum) = leaf.grad() {
        return sum.overwrite();
    }
    let (own, given) = (leaf.layout(), grad.layout());
    let is_alike = |((size, own), &given): ((i64, i64), &i64)| if size == 1 { given != 0 } else { own == given };
    let lies_alike = if own.is_dense() { own.dims().zip(given.strides()).all(is_alike) } else { given.is_contiguous() };
    let kept = if grad.is_unshared() && lies_alike {
        Variable::from(grad.detach())
    } else {
        let layout = if own.is_dense() { own.like(MemoryFormat::Preserve)? } else { Layout::contiguous(own.shape())? };
        grad.beside(layout, grad.dtype())?
    };
    leaf.set_grad(kept);
    Ok(())
}
