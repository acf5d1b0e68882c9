//! What the card says about itself. PyTorch and cuDNN pick kernels and size their scratch buffers by these figures.

use std::{ffi::CString, ops::Range, sync::LazyLock};

use super::{devices::Index, setting};

pub const THREADS_PER_BLOCK: i32 = 1024;
pub const SHARED_MEMORY_PER_BLOCK: i32 = 48 << 10;
pub const REGISTERS: i32 = 64 << 10;
/// CUDA 13.9, as a driver must be at least as new as the runtime on it.
pub const DRIVER_VERSION: i32 = 13_090;

/// `threads`, `blocks` and `shared_memory` are limits for each multiprocessor. The clocks are in MHz.
pub struct Card {
    pub name: CString,
    /// 80 for 8.0.
    pub capability: i32,
    pub multiprocessors: i32,
    pub threads: i32,
    pub blocks: i32,
    shared_memory: i32,
    l2_cache: i32,
    pub bus_width: i32,
    pub clock: i32,
    pub memory_clock: i32,
}

/// An A100, unless the environment says otherwise.
pub static CARD: LazyLock<Card> = LazyLock::new(|| Card {
    // The `cuda` target tells a simulated driver from a real one by this name.
    name: setting("NAME").unwrap_or(c"Simulated GPU".into()),
    capability: setting("CAPABILITY").unwrap_or(80),
    multiprocessors: setting("MULTIPROCESSORS").unwrap_or(108),
    threads: setting("THREADS").unwrap_or(2048),
    blocks: setting("BLOCKS").unwrap_or(32),
    shared_memory: setting("SHARED_MEMORY").unwrap_or(164 << 10),
    l2_cache: setting("L2_CACHE").unwrap_or(40 << 20),
    bus_width: setting("BUS_WIDTH").unwrap_or(5120),
    clock: setting("CLOCK").unwrap_or(1410),
    memory_clock: setting("MEMORY_CLOCK").unwrap_or(1593),
});

impl Card {
    /// GeForce cards have no access to each other's memory, so some copies between them need a temporary.
    pub fn reaches_peers(&self) -> bool {
        !self.name.to_string_lossy().contains("GeForce")
    }

    fn reserved_shared_memory(&self) -> i32 {
        if self.capability >= 80 { 1 << 10 } else { 0 }
    }

    /// The JSON from which cuDNN plans when it has no device. The keys are those that it writes for a real one.
    pub fn description(&self, total_memory: u64) -> String {
        let figures = [
            ("deviceVer", self.capability * 10),
            ("multiProcessorCount", self.multiprocessors),
            ("warpSize", 32),
            ("maxSharedMemoryPerBlock", SHARED_MEMORY_PER_BLOCK),
            ("maxSharedMemoryPerBlockOptin", self.shared_memory - self.reserved_shared_memory()),
            ("oversizedSharedMemoryPerBlock", 0),
            ("reservedSharedMemoryPerBlock", self.reserved_shared_memory()),
            ("maxRegistersPerSM", REGISTERS),
            ("regsPerBlock", REGISTERS),
            ("maxCtasPerSM", self.blocks),
            ("maxThreadsPerBlock", THREADS_PER_BLOCK),
            ("maxThreadsPerSM", self.threads),
            ("smClockRateKHz", self.clock * 1000),
            ("memClockRateKHz", self.memory_clock * 1000),
            ("memoryBusWidth", self.bus_width),
            ("l2CacheSize", self.l2_cache),
            ("supportCoopLaunch", 1),
            ("pciDeviceId", 0),
            ("isTccDriver", 0),
            ("cudaDeviceId", 0),
            ("driverVer", DRIVER_VERSION),
        ];
        let figures = figures.map(|(key, figure)| format!("{key:?}:{figure},")).concat();
        let limits = r#""maxBlockSize":[1024,1024,64],"maxGridSize":[2147483647,65535,65535]"#;
        format!(r#"{{{figures}{limits},"totalGlobalMem":{total_memory},"deviceName":{:?}}}"#, self.name)
    }
}

/// Each card is on the bus of its own number.
pub fn bus_id(index: Index) -> CString {
    CString::new(format!("0000:{index:02X}:00.0")).unwrap_or_default()
}

pub fn uuid(index: Index) -> [u8; 16] {
    (u128::from(index) << 96).to_be_bytes()
}

pub fn uuid_text(index: Index) -> CString {
    CString::new(format!("GPU-{index:08x}-0000-0000-0000-000000000000")).unwrap_or_default()
}

/// `cudaDeviceProp` lost some fields in CUDA 13.
#[derive(Clone, Copy)]
pub enum Layout {
    Cuda12,
    Cuda13,
}

/// A `cudaDeviceAttr`, which the driver numbers alike; its value; and its offset in each [`Layout`] that has it.
/// A `size_t` field is written like an `int`: the hosts that CUDA runs on are little-endian.
fn attributes(index: Index) -> Vec<(i32, i32, &'static [usize])> {
    let reserved_shared_memory = CARD.reserved_shared_memory();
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
        (12, REGISTERS, &[304, 304]),            // MaxRegistersPerBlock
        (13, CARD.clock * 1000, &[348]),         // ClockRate, in kHz
        (14, 512, &[368, 368]),                  // TextureAlignment
        (16, CARD.multiprocessors, &[388, 384]), // MultiProcessorCount
        (18, 0, &[]),                            // Integrated
        (19, 1, &[400, 392]),                    // CanMapHostMemory
        (20, 0, &[]),                            // ComputeMode
        (31, 1, &[576, 560]),                    // ConcurrentKernels
        (33, index.into(), &[584, 568]),         // PciBusId
        (34, 0, &[]),                            // PciDeviceId
        (36, CARD.memory_clock * 1000, &[608]),  // MemoryClockRate, in kHz
        (37, CARD.bus_width, &[612, 592]),       // GlobalMemoryBusWidth
        (38, CARD.l2_cache, &[616, 596]),        // L2CacheSize
        (39, CARD.threads, &[624, 604]),
        (41, 1, &[604, 588]), // UnifiedAddressing
        (50, 0, &[]),         // PciDomainId
        (75, CARD.capability / 10, &[360, 360]),
        (76, CARD.capability % 10, &[364, 364]),
        (78, 1, &[628, 608]),                                           // StreamPrioritiesSupported
        (81, CARD.shared_memory, &[640, 624]),                          // MaxSharedMemoryPerMultiprocessor
        (82, REGISTERS, &[648, 632]),                                   // MaxRegistersPerMultiprocessor
        (83, 1, &[]),                                                   // ManagedMemory
        (89, 1, &[]),                                                   // ConcurrentManagedAccess
        (95, 1, &[688, 668]),                                           // CooperativeLaunch
        (97, CARD.shared_memory - reserved_shared_memory, &[696, 672]), // MaxSharedMemoryPerBlockOptin
        (99, 1, &[728, 704]),                                           // HostRegisterSupported
        (102, 1, &[]),                                                  // VirtualMemoryManagementSupported
        (106, CARD.blocks, &[712, 688]),
        (110, 0, &[]), // GpuDirectRdmaWithCudaVmmSupported
        (111, reserved_shared_memory, &[720, 696]),
        (115, 0, &[]),                              // MemoryPoolsSupported
        (120, (CARD.capability >= 90).into(), &[]), // ClusterLaunch
        (128, 0, &[]),                              // HandleTypeFabricSupported
    ]
}

const UUID: Range<usize> = 256..272;
const TOTAL_GLOBAL_MEM: Range<usize> = 288..296;

pub fn attribute(index: Index, number: i32) -> Option<i32> {
    attributes(index).iter().find(|attribute| attribute.0 == number).map(|attribute| attribute.1)
}

/// The bytes of a `cudaDeviceProp`. Features that are not listed above, such as textures, read as absent.
pub fn properties(index: Index, layout: Layout, total_memory: u64) -> Vec<u8> {
    let size = match layout {
        Layout::Cuda12 => 1032,
        Layout::Cuda13 => 1008,
    };
    let mut bytes = CARD.name.to_bytes().to_vec();
    bytes.resize(size, 0);
    bytes[UUID].copy_from_slice(&uuid(index));
    bytes[TOTAL_GLOBAL_MEM].copy_from_slice(&total_memory.to_le_bytes());
    for (_, value, offsets) in attributes(index) {
        if let Some(&offset) = offsets.get(layout as usize) {
            bytes[offset..][..size_of::<i32>()].copy_from_slice(&value.to_le_bytes());
        }
    }
    bytes
}
