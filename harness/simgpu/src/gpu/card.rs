//! What the card says about itself. PyTorch picks kernels and sizes their scratch buffers by these figures, which are
//! those of the CUDA programming guide's table of compute capabilities. The clocks and the cache are always an A100's.

use std::{ffi::CStr, ops::Range, sync::LazyLock};

use super::setting;

/// memspec tells a simulated driver from a real one by this name.
pub const NAME: &CStr = c"Simulated GPU";
pub const PCI_BUS_ID: &CStr = c"0000:00:00.0";
pub const THREADS_PER_BLOCK: i32 = 1024;
pub const SHARED_MEMORY_PER_BLOCK: i32 = 48 << 10;

/// The last three are limits for each multiprocessor.
pub struct Card {
    /// 80 for 8.0.
    pub capability: i32,
    multiprocessors: i32,
    pub threads: i32,
    pub blocks: i32,
    shared_memory: i32,
}

/// An A100, unless the environment says otherwise.
pub static CARD: LazyLock<Card> = LazyLock::new(|| {
    let capability = setting("MEMSPEC_SIMGPU_CAPABILITY").unwrap_or(80);
    let (threads, blocks, shared_kib) = match capability {
        75 => (1024, 16, 64),
        80 => (2048, 32, 164),
        86 => (1536, 16, 100),
        89 => (1536, 24, 100),
        90 => (2048, 32, 228),
        _ => {
            eprintln!("error: MEMSPEC_SIMGPU_CAPABILITY must be 75, 80, 86, 89 or 90, not {capability}");
            std::process::exit(2)
        }
    };
    let multiprocessors = setting("MEMSPEC_SIMGPU_MULTIPROCESSORS").unwrap_or(108);
    Card { capability, multiprocessors, threads, blocks, shared_memory: shared_kib << 10 }
});

/// `cudaDeviceProp` lost some fields in CUDA 13.
#[derive(Clone, Copy)]
pub enum Layout {
    Cuda12,
    Cuda13,
}

/// A `cudaDeviceAttr`, which the driver numbers alike; its value; and its offset in each [`Layout`] that has it.
/// A `size_t` field is written like an `int`: the hosts that CUDA runs on are little-endian.
fn attributes() -> Vec<(i32, i32, &'static [usize])> {
    let reserved_shared_memory = if CARD.capability >= 80 { 1 << 10 } else { 0 };
    vec![
        (1, THREADS_PER_BLOCK, &[320, 320]),
        (2, 1024, &[324, 324]), // MaxBlockDimX, Y and Z
        (3, 1024, &[328, 328]),
        (4, 64, &[332, 332]),
        (5, i32::MAX, &[336, 336]), // MaxGridDimX, Y and Z
        (6, 65535, &[340, 340]),
        (7, 65535, &[344, 344]),
        (8, SHARED_MEMORY_PER_BLOCK, &[296, 296]),
        (9, 64 << 10, &[352, 352]),              // TotalConstantMemory
        (10, 32, &[308, 308]),                   // WarpSize
        (11, i32::MAX, &[312, 312]),             // MaxPitch
        (12, 64 << 10, &[304, 304]),             // MaxRegistersPerBlock
        (13, 1_410_000, &[348]),                 // ClockRate, in kHz
        (14, 512, &[368, 368]),                  // TextureAlignment
        (16, CARD.multiprocessors, &[388, 384]), // MultiProcessorCount
        (18, 0, &[]),                            // Integrated
        (19, 1, &[400, 392]),                    // CanMapHostMemory
        (20, 0, &[]),                            // ComputeMode
        (31, 1, &[576, 560]),                    // ConcurrentKernels
        (33, 0, &[]),                            // PciBusId
        (34, 0, &[]),                            // PciDeviceId
        (36, 1_593_000, &[608]),                 // MemoryClockRate, in kHz
        (37, 5120, &[612, 592]),                 // GlobalMemoryBusWidth
        (38, 40 << 20, &[616, 596]),             // L2CacheSize
        (39, CARD.threads, &[624, 604]),
        (41, 1, &[604, 588]), // UnifiedAddressing
        (50, 0, &[]),         // PciDomainId
        (75, CARD.capability / 10, &[360, 360]),
        (76, CARD.capability % 10, &[364, 364]),
        (78, 1, &[628, 608]),                                           // StreamPrioritiesSupported
        (81, CARD.shared_memory, &[640, 624]),                          // MaxSharedMemoryPerMultiprocessor
        (82, 64 << 10, &[648, 632]),                                    // MaxRegistersPerMultiprocessor
        (95, 1, &[688, 668]),                                           // CooperativeLaunch
        (97, CARD.shared_memory - reserved_shared_memory, &[696, 672]), // MaxSharedMemoryPerBlockOptin
        (99, 1, &[728, 704]),                                           // HostRegisterSupported
        (102, 1, &[]),                                                  // VirtualMemoryManagementSupported
        (106, CARD.blocks, &[712, 688]),
        (110, 0, &[]), // GpuDirectRdmaWithCudaVmmSupported
        (111, reserved_shared_memory, &[720, 696]),
        (115, 0, &[]), // MemoryPoolsSupported
        (128, 0, &[]), // HandleTypeFabricSupported
    ]
}

const TOTAL_GLOBAL_MEM: Range<usize> = 288..296;

pub fn attribute(number: i32) -> Option<i32> {
    attributes().iter().find(|attribute| attribute.0 == number).map(|attribute| attribute.1)
}

/// The bytes of a `cudaDeviceProp`. Features that are not listed above, such as textures, read as absent.
pub fn properties(layout: Layout, total_memory: u64) -> Vec<u8> {
    let size = match layout {
        Layout::Cuda12 => 1032,
        Layout::Cuda13 => 1008,
    };
    let mut bytes = NAME.to_bytes().to_vec();
    bytes.resize(size, 0);
    bytes[TOTAL_GLOBAL_MEM].copy_from_slice(&total_memory.to_le_bytes());
    for (_, value, offsets) in attributes() {
        if let Some(&offset) = offsets.get(layout as usize) {
            bytes[offset..][..size_of::<i32>()].copy_from_slice(&value.to_le_bytes());
        }
    }
    bytes
}
