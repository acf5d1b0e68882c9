//! Calls that PyTorch can make and that are not modelled. A library that works through a handle is refused the handle.
//! A call that is not listed here reaches NVIDIA's library, which cannot start without `cuGetExportTable`.

use super::status;
use crate::gpu::Error;

macro_rules! refused {
    ($($library:ident: $($name:ident)+;)*) => {
        $(calls!(status::$library; fn $($name)|+() { Err(Error::NotModelled) });)*
    };
}

refused! {
    // Graphs
    runtime: cudaStreamBeginCapture cudaStreamBeginCaptureToGraph cudaStreamEndCapture
        cudaStreamUpdateCaptureDependencies cudaGraphAddNode cudaGraphConditionalHandleCreate cudaGraphDebugDotPrint
        cudaGraphDestroy cudaGraphExecDestroy cudaGraphGetNodes cudaGraphInstantiate cudaGraphInstantiateWithFlags
        cudaGraphLaunch cudaGraphNodeGetDependencies cudaGraphRetainUserObject cudaUserObjectCreate
        cudaUserObjectRelease cudaDeviceGetGraphMemAttribute cudaDeviceSetGraphMemAttribute;
    // Other allocators
    runtime: cudaMallocAsync cudaFreeAsync cudaMallocManaged cudaDeviceGetDefaultMemPool cudaMemPoolGetAttribute
        cudaMemPoolSetAccess cudaMemPoolSetAttribute cudaMemPoolTrimTo;
    driver: cuMemAllocAsync cuMemFreeAsync cuMemAllocManaged cuMemGetAddressRange_v2 cuPointerGetAttribute
        cuMemRetainAllocationHandle cuMemGetAllocationPropertiesFromHandle;
    // Other processes and other GPUs
    runtime: cudaIpcCloseMemHandle cudaIpcGetEventHandle cudaIpcGetMemHandle cudaIpcOpenEventHandle cudaIpcOpenMemHandle
        cudaDeviceEnablePeerAccess cudaMemcpyPeerAsync;
    driver: cuMemExportToShareableHandle cuMemImportFromShareableHandle cuMulticastAddDevice cuMulticastBindMem
        cuMulticastCreate cuMulticastUnbind cuMemsetD32Async cuStreamWriteValue32;
    nvml: nvmlDeviceGetNvLinkRemoteDeviceType nvmlDeviceGetNvLinkRemotePciInfo_v2;
    nccl: ncclGetUniqueId ncclCommInitAll ncclCommInitRank ncclCommInitRankConfig ncclCommInitRankScalable;
    // Compilers other than PyTorch's own use of NVRTC, and variables in device code
    runtime: cudaLibraryGetGlobal cudaLibraryGetKernel cudaLibraryGetKernelCount cudaLibraryGetManaged
        cudaLibraryGetUnifiedFunction cudaLibraryLoadData cudaLibraryLoadFromFile cudaLibraryUnload
        cudaKernelSetAttributeForDevice cudaGetSymbolAddress cudaMemcpyToSymbol;
    driver: cuModuleLoad cuLinkCreate_v2 cuLinkAddData_v2 cuLinkComplete cuFuncGetAttribute cuFuncSetAttribute
        cuFuncSetCacheConfig cuLaunchKernelEx cuLaunchCooperativeKernel cuOccupancyMaxActiveBlocksPerMultiprocessor cuTensorMapEncodeTiled;
    // Other contexts
    driver: cuCtxFromGreenCtx cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuGreenCtxCreate cuGreenCtxDestroy
        cuGreenCtxStreamCreate cuDevSmResourceSplitByCount cuDeviceGetDevResource cuDevResourceGenerateDesc;
    // MAGMA's transfers
    runtime: cudaMemcpy2DAsync;
    cublas: cublasGetMatrixAsync cublasGetVectorAsync cublasSetMatrixAsync cublasSetVectorAsync;
    // Callbacks
    runtime: cudaLaunchHostFunc cudaStreamAddCallback;

    cublas: cublasSgelsBatched cublasDgelsBatched cublasCgelsBatched cublasZgelsBatched
        cublasSgeqrfBatched cublasDgeqrfBatched cublasCgeqrfBatched cublasZgeqrfBatched
        cublasSgetrfBatched cublasDgetrfBatched cublasCgetrfBatched cublasZgetrfBatched
        cublasSgetrsBatched cublasDgetrsBatched cublasCgetrsBatched cublasZgetrsBatched
        cublasLtMatmulAlgoCheck cublasLtMatmulAlgoInit;
    // Recurrent layers, CTC and the older interface to convolutions, whose buffers only cuDNN can size
    cudnn: cudnnCreateRNNDescriptor cudnnCreateRNNDataDescriptor cudnnCreateDropoutDescriptor cudnnDropoutGetStatesSize
        cudnnCreateCTCLossDescriptor cudnnCreateConvolutionDescriptor cudnnCreateFilterDescriptor
        cudnnCreatePoolingDescriptor cudnnGetTensorNdDescriptor;
    cufft: cufftCreate;
    cusolver: cusolverDnCreate;
    cusparse: cusparseCreate;
    cusparse_lt: cusparseLtInit;
}
