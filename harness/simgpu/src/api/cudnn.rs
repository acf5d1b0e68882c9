//! cuDNN's convolutions, attention, batch normalisation and grid sampling.
//!
//! The real library picks a plan by timing and by rules of its own, and asks for that plan's workspace. This one offers
//! a single plan, which needs none, and puts each use on record: a peak that includes one is a lower bound.

use std::{cell::Cell, ffi::CStr};

use super::{Out, control, kernels::launch, status};
use crate::gpu::{DEFAULT_STREAM, Error, Handle, Result};

/// Nothing that is set on a descriptor is asked for again, so one handle serves for all.
const DESCRIPTOR: Handle = 1 << 8;

// `cudnnBackendAttributeName_t`
const ENGINEHEUR_RESULTS: i32 = 202;
const ENGINECFG_ENGINE: i32 = 300;
const ENGINECFG_KNOB_CHOICES: i32 = 302;
const ENGINECFG_WORKSPACE_SIZE: i32 = 303;
const ENGINECFG_SHARED_MEMORY_USED: i32 = 304;
const EXECUTION_PLAN_WORKSPACE_SIZE: i32 = 402;
const OPERATIONGRAPH_ENGINE_GLOBAL_COUNT: i32 = 802;
const ENGINE_GLOBAL_INDEX: i32 = 1301;
const ENGINE_KNOB_INFO: i32 = 1302;
const ENGINE_NUMERICAL_NOTE: i32 = 1303;
const ENGINE_BEHAVIOR_NOTE: i32 = 1305;

thread_local! {
    /// PyTorch gives each thread a handle of its own.
    static STREAM: Cell<Handle> = const { Cell::new(DEFAULT_STREAM) };
}

calls! { status::cudnn;
    fn cudnnCreate | cudnnCreateTensorDescriptor | cudnnCreateActivationDescriptor
        | cudnnCreateSpatialTransformerDescriptor(handle: Out<Handle>) {
        handle.set(DESCRIPTOR)
    }
    fn cudnnBackendCreateDescriptor(_kind: i32, descriptor: Out<Handle>) { descriptor.set(DESCRIPTOR) }
    fn cudnnSetStream(_handle: Handle, stream: Handle) {
        STREAM.set(stream);
        Ok(())
    }
    fn cudnnGetStream(_handle: Handle, stream: Out<Handle>) { stream.set(STREAM.get()) }
    fn cudnnSetTensorNdDescriptor | cudnnSetActivationDescriptor | cudnnSetSpatialTransformerNdDescriptor
        | cudnnBackendSetAttribute | cudnnBackendFinalize | cudnnBackendDestroyDescriptor | cudnnDestroy
        | cudnnDestroyTensorDescriptor | cudnnDestroyActivationDescriptor | cudnnDestroySpatialTransformerDescriptor() {
        Ok(())
    }

    fn cudnnBackendGetAttribute(_descriptor: Handle, name: i32, _type: i32, room: i64, count: Out<i64>, value: Out<u8>) {
        let (elements, bytes): (_, &[u8]) = match name {
            // The caller supplies the descriptors that are to be filled.
            ENGINEHEUR_RESULTS | ENGINECFG_ENGINE => (1, &[]),
            ENGINECFG_KNOB_CHOICES | ENGINE_KNOB_INFO | ENGINE_NUMERICAL_NOTE | ENGINE_BEHAVIOR_NOTE => (0, &[]),
            ENGINECFG_WORKSPACE_SIZE | EXECUTION_PLAN_WORKSPACE_SIZE | ENGINE_GLOBAL_INDEX => (1, &0_i64.to_ne_bytes()),
            ENGINECFG_SHARED_MEMORY_USED => (1, &0_i32.to_ne_bytes()),
            OPERATIONGRAPH_ENGINE_GLOBAL_COUNT => (1, &1_i64.to_ne_bytes()),
            _ => return Err(Error::NotModelled),
        };
        count.offer(elements)?;
        if room > 0 && !bytes.is_empty() { value.set_all(bytes) } else { Ok(()) }
    }
    fn cudnnBackendExecute() {
        control::record(control::Event::Workspace, c_name!(cudnnBackendExecute));
        launch()
    }

    fn cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
        _handle: Handle, _mode: i32, _operations: i32, _activation: Handle, _x: Handle, size: Out<u64>,
    ) {
        no_workspace(c_name!(cudnnGetBatchNormalizationTrainingExReserveSpaceSize), size)
    }
    fn cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
        _handle: Handle, _mode: i32, _operations: i32, _x: Handle, _z: Handle, _y: Handle, _scale: Handle,
        _activation: Handle, size: Out<u64>,
    ) {
        no_workspace(c_name!(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize), size)
    }
    fn cudnnGetBatchNormalizationBackwardExWorkspaceSize(
        _handle: Handle, _mode: i32, _operations: i32, _x: Handle, _y: Handle, _dy: Handle, _dz: Handle, _dx: Handle,
        _scale: Handle, _activation: Handle, size: Out<u64>,
    ) {
        no_workspace(c_name!(cudnnGetBatchNormalizationBackwardExWorkspaceSize), size)
    }
    fn cudnnBatchNormalizationForwardTrainingEx | cudnnBatchNormalizationForwardInference
        | cudnnBatchNormalizationBackwardEx | cudnnSpatialTfGridGeneratorForward | cudnnSpatialTfGridGeneratorBackward
        | cudnnSpatialTfSamplerForward | cudnnSpatialTfSamplerBackward() {
        launch()
    }
}

fn no_workspace(call: &'static CStr, size: Out<u64>) -> Result {
    control::record(control::Event::Workspace, call);
    size.set(0)
}
