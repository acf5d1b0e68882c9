//! Computation and autograd, with no arithmetic: what each operation allocates, what it saves, and when a backward pass lets go.
//!
//! Each operation is put together from simpler ones as PyTorch's is, and Rust drops a temporary where C++ does. So blocks are
//! taken and freed in PyTorch's order.
//!
//! ```
//! use memspec_reference::{DType, Location, Machine, autograd::{Autograd, Variable}};
//!
//! let (machine, torch) = (Machine::default(), Autograd::default());
//! let w = Variable::from(machine.randn(&[1024], DType::Float32, Location::Cpu)?);
//! w.set_requires_grad(true)?;
//! let loss = torch.sum(&torch.exp(&w)?, None, false)?;
//! assert_eq!(machine.host_allocated(), 4096 + 4096 + 4); // `exp` saves its result.
//! torch.backward(&loss, None, false)?;
//! assert_eq!(machine.host_allocated(), 4096 + 4096 + 4); // The gradient has taken its place.
//! # Ok::<(), memspec_reference::Error>(())
//! ```

mod autocast;
mod backward;
mod checkpoint;
mod graph;
mod operations;
mod optimizer;
mod variable;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

pub use operations::Argument;
pub use optimizer::{Kernels, Optimizer};
pub use variable::Variable;

use crate::{DType, Error, Location, Result};

/// PyTorch's thread-local state. Its methods are the operations.
#[derive(Clone, Default)]
pub struct Autograd(Rc<State>);

#[derive(Default)]
struct State {
    modes: RefCell<Modes>,
    /// Those from before each `with` block that is open.
    outer: RefCell<Vec<Modes>>,
    casts: RefCell<autocast::Cache>,
    /// It numbers nodes and backward passes.
    clock: Cell<u64>,
}

#[derive(Clone, Default)]
struct Modes {
    is_no_grad: bool,
    autocast: autocast::Dtypes,
    saving: Option<checkpoint::Saving>,
}

impl Autograd {
    /// Opens `with torch.no_grad()`.
    pub fn no_grad(&self) {
        self.enter(|modes| modes.is_no_grad = true);
    }

    /// Opens `with torch.autocast(…)`.
    pub fn autocast(&self, location: Location, dtype: DType) -> Result<()> {
        if !matches!((location, dtype), (Location::Cpu | Location::Cuda, DType::Float16 | DType::BFloat16)) {
            return Err(Error::Unmodelled(format!("autocast to {dtype} on `{}`", location.name())));
        }
        self.enter(|modes| modes.autocast.set(location, dtype));
        Ok(())
    }

    /// Closes the innermost block.
    pub fn end(&self) {
        self.0.modes.replace(self.0.outer.borrow_mut().pop().unwrap_or_default());
        if !self.0.modes.borrow().autocast.is_on() {
            self.0.casts.take();
        }
    }

    fn enter(&self, change: impl FnOnce(&mut Modes)) {
        self.0.outer.borrow_mut().push(self.0.modes.borrow().clone());
        change(&mut self.0.modes.borrow_mut());
    }

    /// Closes whatever `work` leaves open as well, as when it fails.
    fn within<T>(&self, change: impl FnOnce(&mut Modes), work: impl FnOnce() -> T) -> T {
        let depth = self.0.outer.borrow().len();
        self.enter(change);
        let result = work();
        while self.0.outer.borrow().len() > depth {
            self.end();
        }
        result
    }

    fn is_recording(&self) -> bool {
        !self.0.modes.borrow().is_no_grad
    }

    fn tick(&self) -> u64 {
        self.0.clock.update(|clock| clock + 1);
        self.0.clock.get()
    }
}
