//! SGD and AdamW: the state that they keep for each parameter, and the temporaries of a step.

use std::cell::RefCell;

use super::Variable;
use crate::{DType, Error, Layout, Location, Result, error::require};

pub struct Optimizer {
    rule: Rule,
    /// Each with its state, which is empty until it has had a gradient.
    parameters: Vec<(Variable, RefCell<Vec<Variable>>)>,
}

enum Rule {
    Sgd { has_momentum: bool },
    AdamW(Kernels),
}

/// How AdamW's step is carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernels {
    /// `foreach=False`: one parameter at a time.
    Single,
    /// The default on the device: all parameters at once.
    Foreach,
    /// `fused=True`: with no temporaries.
    Fused,
}

impl Optimizer {
    pub fn sgd(parameters: Vec<Variable>, momentum: f64) -> Result<Self> {
        require!(momentum >= 0.0, "the momentum is negative");
        Self::new(Rule::Sgd { has_momentum: momentum != 0.0 }, parameters)
    }

    pub fn adamw(parameters: Vec<Variable>, kernels: Kernels) -> Result<Self> {
        Self::new(Rule::AdamW(kernels), parameters)
    }

    fn new(rule: Rule, parameters: Vec<Variable>) -> Result<Self> {
        parameters.iter().try_for_each(Variable::require_known_history)?;
        require!(!parameters.is_empty(), "there are no parameters");
        require!(parameters.iter().all(Variable::is_leaf), "only a leaf can be optimized");
        let mut storages = Vec::from_iter(parameters.iter().map(|parameter| parameter.storage().id()));
        storages.sort_unstable();
        let is_odd = |it: &Variable| it.location() != parameters[0].location() || !it.layout().is_dense();
        if storages.windows(2).any(|pair| pair[0] == pair[1]) || parameters.iter().any(is_odd) {
            return Err(Error::Unmodelled(
                "parameters that share a storage, have gaps or lie in different places".into(),
            ));
        }
        Ok(Self { rule, parameters: parameters.into_iter().map(|parameter| (parameter, RefCell::default())).collect() })
    }

    pub fn zero_grad(&self) {
        self.parameters.iter().for_each(|(parameter, _)| parameter.zero_grad());
    }

    pub fn step(&self) -> Result<()> {
        let mut stepped = Vec::new();
        for (parameter, state) in &self.parameters {
            let Some(grad) = parameter.grad() else { continue };
            if state.borrow().is_empty() {
                self.start(parameter, &grad, &mut state.borrow_mut())?;
            }
            stepped.push(parameter);
        }
        if stepped.iter().any(|parameter| parameter.is_on_device() && parameter.dtype() != stepped[0].dtype()) {
            stepped[0].machine().approximate("an optimizer takes parameters of different dtypes in no set order");
        }
        // The denominators of the update.
        match self.rule {
            Rule::AdamW(Kernels::Foreach) => {
                drop(stepped.iter().map(|&it| it.empty_like()).collect::<Result<Vec<_>>>()?)
            }
            Rule::AdamW(Kernels::Single) => {
                let mut _latest;
                for &parameter in &stepped {
                    let _root = parameter.empty_like()?;
                    _latest = parameter.empty_like()?;
                }
            }
            // Its kernel does not tell autograd that it has written.
            Rule::AdamW(Kernels::Fused) => {
                stepped.drain(..).for_each(|parameter| parameter.forget_values());
            }
            Rule::Sgd { .. } => {}
        }
        stepped.into_iter().try_for_each(|parameter| parameter.overwrite())
    }

    fn start(&self, parameter: &Variable, grad: &Variable, state: &mut Vec<Variable>) -> Result<()> {
        match self.rule {
            Rule::Sgd { has_momentum: false } => {}
            Rule::Sgd { has_momentum: true } => state.push(grad.empty_like()?),
            Rule::AdamW(kernels) => {
                let place = if kernels == Kernels::Fused { parameter.location() } else { Location::Cpu };
                let count = parameter.machine().allocate(Layout::contiguous(&[])?, DType::Float32, place)?;
                state.extend([count.into(), parameter.empty_like()?, parameter.empty_like()?]);
            }
        }
        Ok(())
    }
}
