//! The older interface: batch normalisation, recurrent layers, CTC and grid sampling. It takes no description of a card,
//! so the part of a size that depends on the card is an estimate.

use std::ffi::CStr;

use super::SUCCESS;
use crate::{
    api::{Out, control::estimate, kernels::launch, status},
    gpu::{Error, Handle, Result, card::CARD, require},
};

const MAX_DIMENSIONS: usize = 8;

calls! { status::cudnn;
    fn cudnnBatchNormalizationForwardTrainingEx | cudnnBatchNormalizationForwardInference
        | cudnnBatchNormalizationBackwardEx | cudnnSpatialTfGridGeneratorForward | cudnnSpatialTfGridGeneratorBackward
        | cudnnSpatialTfSamplerForward | cudnnSpatialTfSamplerBackward | cudnnRNNForward | cudnnRNNBackwardData_v8
        | cudnnRNNBackwardWeights_v8 | cudnnCTCLoss | cudnnCTCLoss_v8() {
        launch()
    }

    // Only a fused activation keeps anything for the backward pass.
    fn cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
        _handle: usize, _mode: i32, fused: i32, _activation: Handle, _x: Handle, size: Out<u64>,
    ) {
        require(fused == 0, Error::NotModelled)?;
        size.set(0)
    }
    fn cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
        _handle: usize, mode: i32, _fused: i32, x: Handle, _z: Handle, _y: Handle, _scale: Handle,
        _activation: Handle, size: Out<u64>,
    ) {
        normalisation(c_name!(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize), mode, x, size)
    }
    fn cudnnGetBatchNormalizationBackwardExWorkspaceSize(
        _handle: usize, mode: i32, _fused: i32, x: Handle, _y: Handle, _dy: Handle, _dz: Handle, _dx: Handle,
        _scale: Handle, _activation: Handle, size: Out<u64>,
    ) {
        normalisation(c_name!(cudnnGetBatchNormalizationBackwardExWorkspaceSize), mode, x, size)
    }

    fn cudnnGetCTCLossWorkspaceSize(
        _handle: usize, scores: Handle, _gradients: Handle, _labels: usize, _label_lengths: usize, _input_lengths: usize,
        _algorithm: i32, _loss: Handle, size: Out<u64>,
    ) {
        estimate(c_name!(cudnnGetCTCLossWorkspaceSize), size, alignments(scores)?)
    }
    fn cudnnGetCTCLossWorkspaceSize_v8(
        _handle: usize, _algorithm: i32, _loss: Handle, scores: Handle, _gradients: Handle, size: Out<u64>,
    ) {
        estimate(c_name!(cudnnGetCTCLossWorkspaceSize_v8), size, alignments(scores)?)
    }

    // A generator for each thread that the card can hold, of the size of cuRAND's Philox.
    fn cudnnDropoutGetStatesSize(_handle: usize, size: Out<u64>) {
        estimate(c_name!(cudnnDropoutGetStatesSize), size, (CARD.multiprocessors * CARD.threads) as u64 * 64)
    }
    // Setting would seed the generators with a kernel, and restoring only notes where they are.
    fn cudnnSetDropoutDescriptor(descriptor: Handle, handle: usize, rate: f32, states: u64, size: u64, seed: u64) {
        let status = real!(cudnnRestoreDropoutDescriptor(
            descriptor: Handle, handle: usize, rate: f32, states: u64, size: u64, seed: u64
        ));
        require(status == SUCCESS, Error::InvalidValue)
    }

    // cuDNN refuses its persistent algorithms on a card that it knows nothing of, so the standard one is sized instead.
    fn cudnnSetRNNDescriptor_v8(
        layer: Handle, _algorithm: i32, cell: i32, bias: i32, directions: i32, input_mode: i32, data_type: i32,
        precision: i32, math: i32, inputs: i32, hidden: i32, projected: i32, layers: i32, dropout: Handle, flags: u32,
    ) {
        let standard = 0;
        let status = real!(cudnnSetRNNDescriptor_v8(
            layer: Handle, standard: i32, cell: i32, bias: i32, directions: i32, input_mode: i32, data_type: i32,
            precision: i32, math: i32, inputs: i32, hidden: i32, projected: i32, layers: i32, dropout: Handle, flags: u32
        ));
        require(status == SUCCESS, Error::InvalidValue)
    }
    // cuDNN works out both sizes, and only then looks for the device, to see whether a faster kernel suits it.
    fn cudnnGetRNNTempSpaceSizes(handle: usize, layer: Handle, mode: i32, x: Handle, work: Out<u64>, reserve: Out<u64>) {
        /// Room for what that kernel or the card's cuBLAS may add.
        const FOR_THE_CARD: u64 = 32 << 20;
        let mut sizes = [0; 2];
        let [first, second] = sizes.each_mut().map(std::ptr::from_mut);
        let _ = real!(cudnnGetRNNTempSpaceSizes(
            handle: usize, layer: Handle, mode: i32, x: Handle, first: *mut u64, second: *mut u64
        ));
        require(sizes[0] > 0, Error::NotModelled)?;
        reserve.offer(sizes[1])?;
        estimate(c_name!(cudnnGetRNNTempSpaceSizes), work, sizes[0] + FOR_THE_CARD)
    }
}

/// cuDNN's manual gives a workspace only to the persistent kernel, which PyTorch asks for in channels-last training.
/// Each block of it leaves two sums for each channel, and a multiprocessor holds two blocks. On an H200, cuDNN 9.19 goes
/// by the input instead, and takes up to 0.126 bytes for each element.
fn normalisation(call: &'static CStr, mode: i32, x: Handle, size: Out<u64>) -> Result {
    const SPATIAL_PERSISTENT: i32 = 2;
    if mode != SPATIAL_PERSISTENT {
        return size.set(0);
    }
    let sizes = sizes(x)?;
    let sums = sizes[1].next_multiple_of(64) * 2 * size_of::<f32>() as u64;
    let elements: u64 = sizes.into_iter().take_while(|&size| size > 0).product();
    estimate(call, size, (sums * (2 * CARD.multiprocessors as u64 + 1)).max(elements * 4 / 31))
}

/// For each time and sequence: two copies of the scores, and a forward and a backward sum for each state.
fn alignments(scores: Handle) -> Result<u64> {
    // PyTorch gives cuDNN at most 256 labels, and blanks lie around them.
    const STATES: u64 = 2 * 256 + 1;
    let [times, sequences, alphabet, ..] = sizes(scores)?;
    Ok(times * sequences * 2 * (alphabet + STATES) * size_of::<f32>() as u64)
}

fn sizes(tensor: Handle) -> Result<[u64; MAX_DIMENSIONS]> {
    let (room, mut outputs) = (MAX_DIMENSIONS as i32, [[0_i32; MAX_DIMENSIONS]; 4]);
    let [kind, rank, sizes, strides] = outputs.each_mut().map(|output| output.as_mut_ptr());
    let status = real!(cudnnGetTensorNdDescriptor(
        tensor: Handle, room: i32, kind: *mut i32, rank: *mut i32, sizes: *mut i32, strides: *mut i32
    ));
    require(status == SUCCESS, Error::InvalidValue).map(|()| outputs[2].map(|size| size as u64))
}
