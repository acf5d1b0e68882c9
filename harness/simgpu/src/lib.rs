//! Simulated GPUs, as a library that a process loads ahead of NVIDIA's. It hands out addresses, counts bytes and keeps
//! the order of work on streams. It runs no kernel and holds no data.
//!
//! [`gpu`] is the model, in safe code. [`api`] puts CUDA's C interfaces over it.

#![cfg(target_os = "linux")]

#[allow(unsafe_code, reason = "it exports C functions")]
mod api;
mod gpu;
