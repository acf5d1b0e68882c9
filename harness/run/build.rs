mod embed;

fn main() {
    // The folder is built into the library, and the compiler alone would not notice a new file.
    println!("cargo::rerun-if-changed=probe");

    println!("cargo::rustc-check-cfg=cfg(simgpu)");
    if embed::is_for_glibc() {
        println!("cargo::rerun-if-changed=simgpu");
        embed::build_library("simgpu/lib.rs", "simgpu", "libcuda.so.1");
        println!("cargo::rustc-cfg=simgpu");
    }
}
