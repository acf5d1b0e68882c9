//! Runs the requests of loading a checkpoint, and of an optimizer's first step, through the reference's allocator.

use anyhow::{Result, ensure};
use memspec_formats::checkpoint::{Kind, Role, Tensor};
use memspec_reference::{
    DType,
    allocator::{Allocator, Settings, SimulatedDevice, Stats, Stream},
};
use serde::Serialize;

use super::{Checkpoint, checkpoint::BITSANDBYTES, notes};

/// What is to be done with a checkpoint.
#[derive(Default)]
pub struct Plan {
    pub(super) dtype: Option<DType>,
    optimizer: Option<Optimizer>,
    settings: Settings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Optimizer {
    /// AdamW or Adam, with two moments for each parameter
    #[value(alias = "adam")]
    #[strum(to_string = "AdamW")]
    Adamw,
    /// SGD with momentum
    #[strum(to_string = "SGD with momentum")]
    Sgd,
    /// SGD without momentum, which keeps no state
    #[strum(to_string = "SGD without momentum")]
    PlainSgd,
}

/// The weights, their gradients and the optimizer's state, after one step.
#[derive(Debug, Serialize)]
pub struct Training {
    pub optimizer: Optimizer,
    /// The elements that are trained.
    pub parameters: u64,
    pub gradient_bytes: u64,
    pub state_bytes: u64,
    pub allocated: u64,
    /// With the step's temporaries.
    pub peak_allocated: u64,
    pub reserved: u64,
}

pub(super) struct Loaded {
    pub stats: Stats,
    /// What each tensor adds to `allocated`.
    pub shares: Vec<u64>,
}

impl Plan {
    pub fn new(dtype: Option<DType>, optimizer: Option<Optimizer>, settings: Settings) -> Result<Self> {
        if let Some(dtype) = dtype {
            ensure!(!dtype.is_sub_byte(), "PyTorch cannot cast to {dtype}, and would give each element a whole byte");
        }
        if let (Some(dtype), Some(_)) = (dtype, optimizer) {
            ensure!(dtype.is_floating() || dtype.is_complex(), "{dtype} tensors have no gradients to optimize");
        }
        Ok(Self { dtype, optimizer, settings })
    }

    /// The tensor's bytes after the cast.
    pub(super) fn nbytes(&self, tensor: &Tensor) -> u64 {
        self.copy(tensor).unwrap_or(tensor.nbytes)
    }

    /// The bytes of the new tensor, if the cast makes one.
    fn copy(&self, tensor: &Tensor) -> Option<u64> {
        let is_cast = matches!(tensor.kind, Kind::Float | Kind::Blocks);
        let dtype = self.dtype.filter(|dtype| is_cast && dtype.name() != tensor.view.dtype)?;
        Some(tensor.nelement * dtype.size().unsigned_abs())
    }

    pub(super) fn load(&self, checkpoint: &Checkpoint) -> Result<Loaded> {
        let mut gpu = Gpu::new(self);
        let shares = gpu.load(checkpoint, self, |_| true)?;
        Ok(Loaded { stats: gpu.0.stats(), shares })
    }

    /// The optimizer is PyTorch's with its defaults. Its state takes the place of any that was saved.
    pub(super) fn train(&self, checkpoint: &Checkpoint) -> Result<Option<Training>> {
        let Some(optimizer) = self.optimizer else { return Ok(None) };
        // bitsandbytes' weights stay frozen while the rest trains.
        for packed in checkpoint.packed.iter().filter(|packed| packed.method != BITSANDBYTES) {
            ensure!(
                packed.is_unpacked_by_cast && self.dtype.is_some(),
                "weights that {} packed cannot be trained; {}",
                notes::quoted(&packed.method),
                if packed.is_unpacked_by_cast {
                    "add `--dtype bfloat16` to unpack them"
                } else {
                    "measure the training of adapters with `memspec run`"
                }
            );
        }
        let trained = || checkpoint.tensors.iter().filter(|tensor| self.trains(tensor));
        let sizes = || trained().map(|tensor| self.nbytes(tensor));
        let (states, has_temporary) = match optimizer {
            // The step takes the square root of every second moment at once.
            Optimizer::Adamw => (2, true),
            Optimizer::Sgd => (1, false),
            Optimizer::PlainSgd => (0, false),
        };
        let mut gpu = Gpu::new(self);
        gpu.load(checkpoint, self, |tensor| tensor.role != Role::OptimizerState)?;
        // The backward pass reaches the last layer first.
        gpu.hold(sizes().rev())?;
        gpu.hold(sizes().flat_map(|size| std::iter::repeat_n(size, states)))?;
        let allocated = gpu.0.stats().allocated;
        gpu.hold(sizes().filter(|_| has_temporary))?;
        let (Stats { peak_allocated, reserved, .. }, gradient_bytes) = (gpu.0.stats(), sizes().sum());
        let (parameters, state_bytes) = (trained().map(|tensor| tensor.nelement).sum(), states as u64 * gradient_bytes);
        Ok(Some(Training { optimizer, parameters, gradient_bytes, state_bytes, allocated, peak_allocated, reserved }))
    }

    fn trains(&self, tensor: &Tensor) -> bool {
        let has_gradient = match tensor.kind {
            Kind::Float => true,
            Kind::Blocks => self.dtype.is_some(),
            Kind::Packed => false,
            Kind::Other => DType::named(&tensor.view.dtype).is_some_and(DType::is_complex),
        };
        has_gradient && (tensor.role == Role::Parameter || tensor.role == Role::Unknown && !seems_a_buffer(tensor))
    }
}

/// The floating-point buffers that state dicts commonly have.
fn seems_a_buffer(tensor: &Tensor) -> bool {
    match tensor.name.rsplit('.').next() {
        Some("running_mean" | "running_var" | "inv_freq" | "masked_bias") => true,
        // The causal mask of GPT-2 and its kin.
        Some("bias") => matches!(tensor.view.shape[..], [1, 1, rows, columns] if rows == columns && rows > 1),
        _ => false,
    }
}

/// A device so large that everything fits. Nothing on it is ever freed.
struct Gpu(Allocator);

impl Gpu {
    fn new(plan: &Plan) -> Self {
        Self(Allocator::new(SimulatedDevice::new(SimulatedDevice::MAX_CAPACITY), plan.settings.clone()))
    }

    /// Returns what the requests add to `allocated`.
    fn hold(&mut self, requests: impl IntoIterator<Item = u64>) -> Result<u64> {
        let before = self.0.stats().allocated;
        requests.into_iter().try_for_each(|size| self.0.allocate(size, Stream::DEFAULT).map(drop))?;
        Ok(self.0.stats().allocated - before)
    }

    /// Loads whole storages, as `torch.load` does, but only the copy of a tensor that is cast.
    fn load(&mut self, checkpoint: &Checkpoint, plan: &Plan, is_wanted: fn(&Tensor) -> bool) -> Result<Vec<u64>> {
        let mut unloaded = checkpoint.storages.clone();
        let mut bare = checkpoint.storages.clone();
        checkpoint.tensors.iter().for_each(|tensor| bare[tensor.view.storage] = 0);
        let load = |tensor: &Tensor| {
            self.hold([plan.copy(tensor).unwrap_or_else(|| std::mem::take(&mut unloaded[tensor.view.storage]))])
        };
        let shares = checkpoint.tensors.iter().filter(|tensor| is_wanted(tensor)).map(load).collect::<Result<_>>()?;
        self.hold(bare)?;
        Ok(shares)
    }
}
