//! The simulated GPU's C interface, called from a process that was started on it.

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code, reason = "it calls C functions")]

#[allow(dead_code, reason = "its `main` is for `cargo bench`")]
#[path = "../benches/cuda.rs"]
mod bench;

use std::{
    env,
    ffi::{CStr, c_char, c_void},
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    ptr, thread,
};

use memspec::{
    case,
    fact::Gap,
    simgpu::Runtime,
    target::{
        Cuda, Target,
        cuda::{CudaDevice, Driver},
    },
};
use memspec_reference::allocator::Device;

const MIB: u64 = 1 << 20;
const OUT_OF_MEMORY: i32 = 2;
const INVALID_DEVICE: i32 = 101;
const NOT_READY: i32 = 600;
const NOT_SUPPORTED: i32 = 801;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Calls an export by name. Every argument is an integer or a pointer, and so travels as 64 bits.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => { call!($name($($argument),*) -> i32) };
    ($name:ident($($argument:expr),*) -> $result:ty) => {{
        let address = unsafe { dlsym(ptr::null_mut(), concat!(stringify!($name), "\0").as_ptr().cast()) };
        assert!(!address.is_null(), stringify!($name));
        let function: extern "C" fn($(call!(@word $argument)),*) -> $result = unsafe { std::mem::transmute(address) };
        function($($argument as u64),*)
    }};
    (@word $argument:expr) => { u64 };
}

/// Runs the calling test again, in a process of its own on the simulated GPU.
fn on_simulated_gpu(test: impl FnOnce()) {
    if env::var_os("MEMSPEC_SIMGPU").is_some() {
        return test();
    }
    let runtime = Runtime::unpack().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    runtime.apply(command.args(["--exact", thread::current().name().unwrap()]));
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}{}", String::from_utf8_lossy(&output.stderr));
}

fn text(text: *const c_char) -> Option<&'static str> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap())
}

fn unmodelled() -> Option<&'static str> {
    text(call!(memspec_sim_take_unmodelled() -> *const c_char))
}

#[test]
fn the_library_is_private_goes_first_and_is_removed() {
    let runtime = Runtime::unpack().unwrap();
    let mut command = Command::new("true");
    runtime.apply(command.env("LD_PRELOAD", "theirs.so").env("LD_LIBRARY_PATH", ""));
    let variable = |name| command.get_envs().find(|pair| pair.0 == name).unwrap().1.unwrap().to_str().unwrap();
    let folder = Path::new(variable("MEMSPEC_SIMGPU")).parent().unwrap();
    assert_eq!(variable("LD_PRELOAD"), format!("{}:theirs.so", variable("MEMSPEC_SIMGPU")));
    assert_eq!(Path::new(variable("LD_LIBRARY_PATH")), folder);
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    drop(runtime);
    assert!(!folder.exists());
}

#[test]
fn allocation_fails_past_the_configured_capacity() {
    on_simulated_gpu(|| {
        call!(memspec_sim_configure(6 * MIB) -> ());
        let (mut address, mut free, mut total) = (0_u64, 0_u64, 0_u64);
        assert_eq!(call!(cudaMalloc(&raw mut address, 4 * MIB)), 0);
        assert_eq!(call!(cudaMalloc(&raw mut address, 4 * MIB)), OUT_OF_MEMORY);
        assert_eq!([call!(cudaGetLastError()), call!(cudaGetLastError())], [OUT_OF_MEMORY, 0]);
        assert_eq!(call!(cudaMemGetInfo(&raw mut free, &raw mut total)), 0);
        assert_eq!((free, total, unmodelled()), (2 * MIB, 6 * MIB, None));
        assert_eq!(call!(cudaSetDevice(1)), INVALID_DEVICE);
    });
}

#[test]
fn launched_work_is_pending_until_waited_for() {
    on_simulated_gpu(|| {
        let (mut stream, mut event) = (0_u64, 0_u64);
        assert_eq!([call!(cudaStreamCreate(&raw mut stream)), call!(cudaEventCreate(&raw mut event))], [0, 0]);
        call!(memspec_sim_launch(stream) -> ());
        assert_eq!(call!(cudaEventRecord(event, stream)), 0);
        assert_eq!([call!(cudaEventQuery(event)), call!(cudaStreamQuery(0))], [NOT_READY, 0]);
        assert_eq!([call!(cudaStreamSynchronize(stream)), call!(cudaEventQuery(event))], [0, 0]);
    });
}

#[test]
fn a_read_of_the_device_gives_zeros_and_goes_on_record() {
    on_simulated_gpu(|| {
        let (mut device, mut host) = (0_u64, 7_u64);
        assert_eq!(call!(cudaMalloc(&raw mut device, 8)), 0);
        assert_eq!((call!(cudaMemcpyAsync(device, &raw const host, 8, 1, 0)), unmodelled()), (0, None));
        assert_eq!(call!(cudaMemcpyAsync(&raw mut host, device, 8, 2, 0)), 0);
        assert_eq!((host, unmodelled(), unmodelled()), (0, Some("cudaMemcpyAsync"), None));
    });
}

#[test]
fn what_is_not_modelled_fails_by_name() {
    on_simulated_gpu(|| {
        let mut output = 0_u64;
        assert_eq!(call!(cudaMallocAsync(&raw mut output, 8, 0)), NOT_SUPPORTED);
        let message = text(call!(cudaGetErrorString(NOT_SUPPORTED) -> *const c_char));
        assert_eq!(message, Some("the simulated GPU does not model cudaMallocAsync"));
        assert_ne!(call!(cudnnCreatePoolingDescriptor(&raw mut output)), 0);
        assert_eq!(unmodelled(), Some("cudaMallocAsync"));

        const MAX_TEXTURE_1D_WIDTH: i32 = 21;
        assert_eq!(call!(cudaDeviceGetAttribute(&raw mut output, MAX_TEXTURE_1D_WIDTH, 0)), NOT_SUPPORTED);
        assert_eq!(unmodelled(), Some("cudaDeviceGetAttribute"));
    });
}

#[test]
fn a_driver_call_is_found_by_its_plain_name_or_not_at_all() {
    on_simulated_gpu(|| {
        let find = |name: &CStr| {
            let (mut address, mut missing) = (1_usize, 9_i32);
            call!(cudaGetDriverEntryPointByVersion(name.as_ptr(), &raw mut address, 12_000, 0, &raw mut missing));
            (address, missing)
        };
        assert_eq!(find(c"cuMemAlloc"), (unsafe { dlsym(ptr::null_mut(), c"cuMemAlloc_v2".as_ptr()) } as usize, 0));
        assert_eq!(find(c"cuArrayCreate"), (0, 1));
    });
}

/// The sizes and offsets are those of `driver_types.h` in CUDA 12.8 and 13.2.
#[test]
fn each_cuda_release_gets_its_own_layout_of_properties() {
    on_simulated_gpu(|| {
        let (mut twelve, mut thirteen) = ([-1_i32; 300], [-1_i32; 300]);
        assert_eq!(call!(cudaGetDeviceProperties_v2(&raw mut twelve, 0)), 0);
        assert_eq!(call!(cudaGetDeviceProperties(&raw mut thirteen, 0)), 0);
        for (words, size, multiprocessors) in [(twelve, 1032, 388), (thirteen, 1008, 384)] {
            assert_eq!(words.iter().position(|&word| word == -1), Some(size / 4));
            assert_eq!(words[multiprocessors / 4], 108);
        }
    });
}

#[test]
fn pinned_memory_is_told_from_ordinary_memory() {
    on_simulated_gpu(|| {
        let memory_type = |address: u64| {
            let mut attributes = [-1_i64; 3];
            assert_eq!(call!(cudaPointerGetAttributes(&raw mut attributes, address)), 0);
            attributes[0] as i32
        };
        let mut pinned = 0_u64;
        assert_eq!(call!(cudaHostAlloc(&raw mut pinned, 100, 0)), 0);
        assert_eq!([memory_type(pinned + 99), memory_type(pinned + 100)], [1, 0]);
        assert_eq!([call!(cudaFreeHost(pinned)), memory_type(pinned)], [0, 0]);
    });
}

#[test]
fn the_cuda_target_fails_when_the_drivers_count_differs() {
    on_simulated_gpu(|| {
        let case = &case::parse("a.yaml".as_ref(), b"steps: [{alloc: {out: x, bytes: 1}}, empty_cache]").unwrap()[0];
        let target = Cuda::open();
        let mut run = target.start(&case.device).unwrap();
        run.step(&case.steps[0].call, &[]).unwrap();
        let mut stray = 0_u64;
        assert_eq!(call!(cuMemAlloc_v2(&raw mut stray, 2 * MIB)), 0);
        let Err(Gap::Fault(why)) = run.step(&case.steps[1].call, &[]) else { panic!("the stray memory went unseen") };
        assert!(why.contains("reserved 2,097,152 bytes") && why.contains("fell by 4,194,304"), "{why}");
    });
}

#[test]
fn the_allocator_sees_falling_addresses_wherever_the_driver_puts_segments() {
    on_simulated_gpu(|| {
        let mut device = CudaDevice::new(&Driver::open().unwrap(), 100 * MIB);
        let first = device.allocate(20 * MIB).unwrap();
        // The driver's addresses start again from the top.
        call!(memspec_sim_configure(100 * MIB) -> ());
        assert!(device.allocate(2 * MIB).unwrap() < first);
    });
}

#[test]
fn the_allocation_benchmark_runs_and_gives_its_memory_back() {
    on_simulated_gpu(|| {
        let report = bench::report(&Driver::open().unwrap()).unwrap();
        assert!(report.starts_with("Simulated GPU") && report.contains("| raw |"), "{report}");
        let (mut free, mut total) = (0_u64, 1_u64);
        assert_eq!(call!(cuMemGetInfo_v2(&raw mut free, &raw mut total)), 0);
        assert_eq!(free, total);
    });
}
