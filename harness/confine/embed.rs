//! For the build scripts. Stable Cargo cannot hand one crate's shared library to another to embed, so this calls the compiler.

use std::{env, path::Path, process::Command};

/// Scripts are run only there.
pub fn is_for_glibc() -> bool {
    variable("CARGO_CFG_TARGET_OS") == "linux" && variable("CARGO_CFG_TARGET_ENV") == "gnu"
}

/// Writes `NAME.so` in `OUT_DIR`.
pub fn build_library(source: &str, name: &str, soname: &str) {
    println!("cargo::rerun-if-changed={source}");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args([source, "--crate-name", name, "--crate-type=cdylib", "--edition=2024", "--cap-lints=allow"])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        .arg(format!("-Clink-arg=-Wl,-soname,{soname}"))
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(Path::new(&variable("OUT_DIR")).join(name).with_extension("so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    assert!(rustc.status().expect("rustc should start").success(), "{source} did not compile");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo should set {name}"))
}
