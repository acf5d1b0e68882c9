//! Carries out the operations that compute and train.

use memspec_reference::{
    DType, Error, Location, Result,
    autograd::{Argument, Autograd, Kernels, Optimizer, Variable},
};

use super::{Interpreter, Object};
use crate::case::{Call, Operand, Operation::*};

impl Interpreter {
    pub(super) fn train(&self, call: &Call) -> Result<Option<Object>> {
        let (torch, x) = (&self.torch, || self.first(call));
        let optional = |name: &Option<String>| name.as_ref().map(|name| self.tensor(name)).transpose();
        let result = match &call.operation {
            Matmul { other } => torch.matmul(x()?, self.tensor(other)?),
            Sum(reduction) => torch.sum(x()?, reduction.dims(), reduction.keepdim.unwrap_or(false)),
            Mean(reduction) => torch.mean(x()?, reduction.dims(), reduction.keepdim.unwrap_or(false)),
            Softmax { dim } => torch.softmax(x()?, *dim),
            Relu => torch.relu(x()?),
            Gelu => torch.gelu(x()?),
            Exp => torch.exp(x()?),
            Dropout { p, training } => torch.dropout(x()?, p.unwrap_or(0.5), training.unwrap_or(true)),
            LayerNorm { normalized_shape, weight, bias } => {
                torch.layer_norm(x()?, normalized_shape, optional(weight)?, optional(bias)?)
            }
            Embedding { weight } => torch.embedding(x()?, self.tensor(weight)?),
            CrossEntropy { target } => torch.cross_entropy(x()?, self.tensor(target)?),
            ScaledDotProductAttention { key, value, .. } => {
                torch.attention(x()?, self.tensor(key)?, self.tensor(value)?)
            }
            Forward { module } => match self.names.get(module) {
                Some(Object::Module(module)) => module.forward(torch, x()?),
                _ => Err(Error::Invalid(format!("no module is named `{module}`"))),
            },
            Grad => x()?.grad().ok_or_else(|| Error::Invalid("it has no gradient".into())),
            ActivationCheckpoint { steps } => self.checkpoint(call, steps),
            Sgd { momentum, .. } => return optimizer(Optimizer::sgd(self.parameters(call)?, momentum.unwrap_or(0.0))),
            Adamw { foreach, fused, .. } => return optimizer(self.adamw(call, *foreach, *fused)),
            _ => return self.change(call).map(|()| None),
        };
        result.map(Object::Tensor).map(Some)
    }

    /// Those with no result.
    fn change(&self, call: &Call) -> Result<()> {
        let (torch, x) = (&self.torch, || self.first(call));
        match (&call.operation, call.of.first().and_then(|name| self.names.get(name))) {
            (AddInPlace { other }, _) => torch.add_in_place(x()?, self.argument(other)?)?,
            (MulInPlace { other }, _) => torch.mul_in_place(x()?, self.argument(other)?)?,
            (ReluInPlace, _) => torch.relu_in_place(x()?)?,
            (ExpInPlace, _) => torch.exp_in_place(x()?)?,
            (CopyInPlace { source }, _) => torch.copy_into(x()?, self.tensor(source)?)?,
            (RequiresGrad { requires_grad }, _) => x()?.set_requires_grad(requires_grad.unwrap_or(true))?,
            (Backward { gradient, retain_graph }, _) => {
                let gradient = gradient.as_ref().map(|name| self.tensor(name)).transpose()?;
                torch.backward(x()?, gradient, retain_graph.unwrap_or(false))?
            }
            (Step, Some(Object::Optimizer(optimizer))) => optimizer.step()?,
            (ZeroGrad, Some(Object::Optimizer(optimizer))) => optimizer.zero_grad(),
            (ZeroGrad, _) => self.parameters(call)?.iter().for_each(Variable::zero_grad),
            (NoGrad, _) => torch.no_grad(),
            (Autocast { device, dtype }, _) => {
                let usual = if *device == Location::Cuda { DType::Float16 } else { DType::BFloat16 };
                torch.autocast(*device, dtype.unwrap_or(usual))?
            }
            (End, _) => torch.end(),
            (other, _) => return Err(Error::Unmodelled(format!("such a `{}`", other.name()))),
        }
        Ok(())
    }

    pub(super) fn argument(&self, operand: &Operand) -> Result<Argument<'_>> {
        Ok(match operand {
            Operand::Name(name) => Argument::Tensor(self.tensor(name)?),
            Operand::Number(number) => Argument::Number(*number),
        })
    }

    /// The tensors that `of` names, with those of its modules.
    fn parameters(&self, call: &Call) -> Result<Vec<Variable>> {
        let mut parameters = Vec::new();
        for name in &call.of {
            match self.names.get(name) {
                Some(Object::Module(module)) => parameters.extend(module.trained().cloned()),
                _ => parameters.push(self.tensor(name)?.clone()),
            }
        }
        Ok(parameters)
    }

    fn adamw(&self, call: &Call, foreach: Option<bool>, fused: Option<bool>) -> Result<Optimizer> {
        let parameters = self.parameters(call)?;
        let is_on_device = parameters.iter().all(|parameter| parameter.location() == Location::Cuda);
        let kernels = match (foreach, fused) {
            (Some(true), Some(true)) => return Err(Error::Invalid("`fused` and `foreach` exclude each other".into())),
            (_, Some(true)) => Kernels::Fused,
            (Some(true), _) => Kernels::Foreach,
            (None, None) if is_on_device => Kernels::Foreach,
            _ => Kernels::Single,
        };
        Optimizer::adamw(parameters, kernels)
    }

    /// The steps are a function, whose arguments are the names that they read and whose other names end with it.
    fn checkpoint(&self, call: &Call, steps: &[Call]) -> Result<Variable> {
        let arguments =
            Vec::from_iter(call.of.iter().filter_map(|name| Some((name.clone(), self.names.get(name)?.clone()))));
        let tensors = Vec::from_iter(call.of.iter().filter_map(|name| self.tensor(name).ok()));
        let (machine, steps, result) = (self.machine.clone(), steps.to_vec(), call.out.clone().unwrap_or_default());
        self.torch.checkpoint(&tensors, move |torch: &Autograd| {
            let mut function = Self::within(machine.clone(), torch.clone());
            function.names.extend(arguments.iter().cloned());
            steps.iter().try_for_each(|step| function.attempt(step))?;
            function.tensor(&result).cloned()
        })
    }
}

fn optimizer(made: Result<Optimizer>) -> Result<Option<Object>> {
    made.map(|optimizer| Some(Object::Optimizer(optimizer.into())))
}
