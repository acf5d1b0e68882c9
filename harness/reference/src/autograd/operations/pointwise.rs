//! Operations on each element by itself.

use super::super::{
    Autograd, Variable,
    graph::{Draft, Flow},
};
use crate::{Binary, DType, Error, Layout, Location, MemoryFormat, Operand, Result, Scalar, error::require};

/// The second operand of `add`, `mul` or a comparison.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Tensor(&'a Variable),
    Number(Scalar),
}

impl<'a> Argument<'a> {
    pub(super) fn tensor(self) -> Option<&'a Variable> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub(super) fn operand(self) -> Operand<'a> {
        match self {
            Self::Tensor(tensor) => Operand::Tensor(tensor),
            Self::Number(number) => Operand::Number(number),
        }
    }
}

/// The result of a kernel that reads these, in this order.
pub(super) fn mapped<const N: usize>(inputs: [&Variable; N]) -> Result<Variable> {
    inputs[0].require_computable()?;
    inputs[0].beside(Layout::elementwise(&inputs.map(|input| input.layout().clone()))?, inputs[0].dtype())
}

impl Autograd {
    pub fn binary(&self, operation: Binary, x: &Variable, other: Argument) -> Result<Variable> {
        let compute = || x.binary(operation, other.operand()).map(Variable::from);
        match operation {
            Binary::Add => self.adding(x, other, compute),
            Binary::Mul => self.multiplying(x, other, false, compute),
            _ => compute(),
        }
    }

    /// It saves nothing, and both inputs get the very gradient that it is given.
    pub(super) fn adding(
        &self,
        x: &Variable,
        other: Argument,
        compute: impl FnOnce() -> Result<Variable>,
    ) -> Result<Variable> {
        let node = self.draft([x].into_iter().chain(other.tensor()))?;
        node.finish(compute()?, |flow| (0..2).map(|input| flow.to(input, |_| Ok(flow.grad.clone()))).collect())
    }

    /// Each input is saved for the other's gradient. A number is saved as a tensor on the host.
    pub(super) fn multiplying(
        &self,
        x: &Variable,
        other: Argument,
        is_in_place: bool,
        compute: impl FnOnce() -> Result<Variable>,
    ) -> Result<Variable> {
        let mut node = self.draft([x].into_iter().chain(other.tensor()))?;
        let other = match other {
            Argument::Tensor(other) => other,
            Argument::Number(number) => {
                if node.is_wanted() {
                    let dtype = if let Scalar::Float(_) = number { DType::Float64 } else { number.dtype()? };
                    node.keep(x.machine().allocate(Layout::contiguous(&[])?, dtype, Location::Cpu)?);
                }
                let scaled =
                    move |flow: &Flow, _: &[i64]| flow.torch.binary(Binary::Mul, flow.grad, Argument::Number(number));
                return node.finish_unary(compute()?, scaled);
            }
        };
        node.save_for(0, other)?;
        let original =
            (is_in_place && node.needs(1)).then(|| x.copy(MemoryFormat::Preserve).map(Variable::from)).transpose()?;
        node.save_for(1, original.as_ref().unwrap_or(x))?;
        node.finish(compute()?, |flow| {
            let times =
                |nth| flow.to(nth, |_| flow.torch.binary(Binary::Mul, flow.grad, Argument::Tensor(flow.saved(nth))));
            let second = times(1)?;
            Ok(vec![times(0)?, second])
        })
    }

    pub fn relu(&self, x: &Variable) -> Result<Variable> {
        rectified(self.draft([x])?, mapped([x])?)
    }

    pub fn exp(&self, x: &Variable) -> Result<Variable> {
        let x = self.raised(x, Location::Cuda)?;
        exponentiated(self.draft([&x])?, mapped([&x])?)
    }

    /// It saves its input.
    pub fn gelu(&self, x: &Variable) -> Result<Variable> {
        let mut node = self.draft([x])?;
        node.save(x)?;
        node.finish_unary(mapped([x])?, |flow, _| mapped([flow.grad, flow.saved(0)]))
    }

    /// On the device it saves a byte for each element, and on the host a whole number.
    pub fn dropout(&self, x: &Variable, p: f64, is_training: bool) -> Result<Variable> {
        require!((0.0..=1.0).contains(&p), "dropout must lie between 0 and 1");
        x.require_computable()?;
        if p == 0.0 || !is_training {
            return Ok(x.clone());
        } else if p == 1.0 {
            return Err(Error::Unmodelled("a dropout of everything".into()));
        } else if !x.is_on_device() {
            return self.binary(Binary::Mul, x, Argument::Tensor(&x.empty_like()?));
        }
        let (mut node, mask) = (self.draft([x])?, x.empty_like_in(DType::Bool)?);
        let result = x.empty_like()?;
        node.save_result(&mask)?;
        node.finish_unary(result, |Flow { grad, .. }, _| {
            grad.beside(grad.layout().like(grad.layout().suggested_format())?, grad.dtype())
        })
    }
}

/// ReLU saves its result, so the next layer's input costs nothing more.
pub(super) fn rectified(mut node: Draft, result: Variable) -> Result<Variable> {
    node.save_result(&result)?;
    node.finish_unary(result, |flow, _| mapped([flow.saved(0), flow.grad]))
}

/// `exp` saves its result.
pub(super) fn exponentiated(mut node: Draft, result: Variable) -> Result<Variable> {
    node.save_result(&result)?;
    node.finish_unary(result, |flow, _| mapped([flow.grad, flow.saved(0)]))
}
