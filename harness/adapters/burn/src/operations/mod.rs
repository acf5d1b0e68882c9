//! Puts each operation to burn's `Tensor`, as its users would.

mod compute;
mod create;
pub mod training;
mod views;

use burn_dispatch::DispatchTensor;
use burn_tensor::{DType, Device};

use crate::{
    Machine, heap,
    primitive::Primitive,
    refusals::{Stop, unsupported},
    request::{self, Operation::*, Step},
    storages::{TOO_LARGE, largest_buffer},
};

type Made = Result<DispatchTensor, Stop>;

impl Machine {
    pub fn carry_out(&mut self, step: &Step) -> Result<Option<DispatchTensor>, Stop> {
        match step.operation {
            // Every step ends by waiting for the device.
            Inspect {} | Synchronize {} => {}
            ResetPeaks {} => self.storages.peak_host_bytes = 0,
            Del {} => step.of.iter().for_each(|name| drop((self.names.remove(name), self.gradients.remove(name)))),
            RequiresGrad { requires_grad } => {
                let leaf = training::require_grad(self.names[&step.of[0]].clone(), requires_grad.unwrap_or(true))?;
                self.names.insert(step.of[0].clone(), leaf);
            }
            Backward { retain_graph: Some(true) } => return unsupported("burn has no `retain_graph`"),
            Backward { .. } => on_host(self.is_on_host(step), || self.backward(&step.of[0]))?,
            Grad {} => {
                let gradient = self.gradients.get(&step.of[0]).cloned();
                return gradient.map(Some).ok_or_else(|| Stop::Refused("it has no gradient".into()));
            }
            ZeroGrad {} => drop(self.gradients.remove(&step.of[0])),
            EmptyCache {} => self.device(Some("cuda"))?.memory_cleanup(),
            _ => return on_host(self.is_on_host(step), || self.make(step)).map(Some),
        }
        Ok(None)
    }

    fn is_on_host(&self, step: &Step) -> bool {
        let is_move = matches!(step.operation, To { device: Some(_), .. });
        !is_move && step.of.first().is_some_and(|name| matches!(Primitive::of(&self.names[name]), Primitive::Host(_)))
    }

    /// By value, if the step gives it up.
    fn first(&mut self, Step { of, gives_up, .. }: &Step) -> DispatchTensor {
        let taken = gives_up.as_ref().filter(|&name| *name == of[0]).and_then(|name| self.names.remove(name));
        taken.unwrap_or_else(|| self.names[&of[0]].clone())
    }

    fn make(&mut self, step @ Step { of, operation, .. }: &Step) -> Made {
        if let Some(names) = operation.operands() {
            let others = Vec::from_iter(names.into_iter().map(|name| self.names[name].clone()));
            return training::compute(operation, self.first(step), &others);
        }
        let inputs: Vec<_> = of.iter().map(|name| &self.names[name]).collect();
        match operation {
            Empty(new) | Zeros(new) | Ones(new) | Randn(new) | Arange(new) => {
                let (device, dtype) = self.place(new.device.as_deref(), new.dtype.as_deref())?;
                create::by_shape(operation, &new.shape, &device, dtype)
            }
            Tensor { values, dtype, device } => {
                let (device, dtype) = self.place(device.as_deref(), dtype.as_deref())?;
                create::of_values(values, &device, dtype)
            }
            // No kernel touches it, so the device need not compute with bytes.
            Alloc { bytes } => create::by_shape(operation, &[*bytes], &self.device(Some("cuda"))?, DType::U8),
            To { dtype, device } => {
                let x = Primitive::of(inputs[0]);
                let device = self.device(device.as_deref().or(matches!(x, Primitive::Device(_)).then_some("cuda")))?;
                let dtype = dtype.as_deref().map_or(Ok(x.dtype()), |name| request::dtype(Some(name)))?;
                require_support(&device, x.dtype()).and(require_support(&device, dtype))?;
                // An expanded tensor is first written out on the host, and Rust aborts if there is no room for that.
                let elements = x.shape().iter().fold(1_u64, |count, &size| count.saturating_mul(size as u64));
                if largest_buffer(&device).is_some_and(|bytes| elements > bytes) {
                    return unsupported(TOO_LARGE);
                }
                compute::cast(&compute::moved(inputs[0], &device)?, dtype)
            }
            Cat { dim } => compute::cat(&inputs, dim.unwrap_or(0)),
            Stack { dim } => compute::stack(&inputs, dim.unwrap_or(0)),
            Add { other } | Mul { other } | Gt { other } | Ge { other } | Lt { other } | Le { other } => {
                match other.as_str().and_then(|name| self.names.get(name)).cloned() {
                    Some(other) => compute::with_tensor(operation, self.first(step), other),
                    None => compute::with_number(operation, self.first(step), request::Number::of(other)?),
                }
            }
            LogicalNot {} => compute::not(inputs[0]),
            MaskedSelect { mask } => compute::select(inputs[0], &self.names[mask]),
            Index { index } => views::index(inputs[0], index),
            _ => views::view(operation, inputs[0]),
        }
    }

    fn device(&self, name: Option<&str>) -> Result<Device, Stop> {
        match (name.unwrap_or("cpu"), &self.gpu) {
            ("cpu", _) => Ok(Device::flex()),
            ("cuda", Some(gpu)) => Ok(gpu.clone()),
            ("cuda", None) => unsupported("wgpu finds no device"),
            (other, _) => unsupported(format!("burn has no such device: {other}")),
        }
    }

    fn place(&self, device: Option<&str>, dtype: Option<&str>) -> Result<(Device, DType), Stop> {
        let (device, dtype) = (self.device(device)?, request::dtype(dtype)?);
        require_support(&device, dtype).map(|()| (device, dtype))
    }
}

/// The device's runtime has large blocks of its own on the host.
fn on_host<T>(is_on_host: bool, work: impl FnOnce() -> T) -> T {
    if is_on_host { heap::watch(work) } else { work() }
}

fn require_support(device: &Device, dtype: DType) -> Result<(), Stop> {
    match dtype.is_bool() || device.supports_dtype(dtype) {
        true => Ok(()),
        false => unsupported(format!("the device does not compute with {}", dtype.name())),
    }
}
