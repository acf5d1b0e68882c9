//! PyTorch's memory behaviour, modelled to the byte: dtypes, strided layouts, storages, `torch.nn` layers and the CUDA
//! caching allocator. It does no I/O, and holds tensor data only as far as values are asked for.
//!
//! ```
//! use memspec_reference::{DType, Location, Machine};
//!
//! let machine = Machine::default();
//! let x = machine.zeros(&[10_000, 100], DType::Float32, Location::Cuda)?;
//! let row = x.view_with(|layout| layout.narrow(0, 0, 1))?;
//! drop(x);
//! assert_eq!(row.nbytes()?, 400);
//! assert_eq!(machine.allocator().stats().allocated, 4_000_256);
//! # Ok::<(), memspec_reference::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod allocator;
pub mod autograd;
mod dtype;
mod error;
pub mod layout;
mod machine;
pub mod nn;
mod pinned;
mod release;
mod scalar;
#[cfg(feature = "schema")]
mod schema;
mod tensor;

pub use dtype::DType;
pub use error::{Error, Result};
pub use layout::{Layout, MemoryFormat};
pub use machine::{Gpu, Location, Machine, Storage};
pub use pinned::PinnedStats;
pub use release::Release;
pub use scalar::Scalar;
pub use tensor::{Binary, Operand, Sparse, Tensor};
