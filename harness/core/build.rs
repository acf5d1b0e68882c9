use std::{env, fs, io, path::Path};

/// The parts of the suite that read files and ask nothing of a target.
const NOT_OF_TARGETS: &str = r#""checkpoints" "workloads""#;

fn main() -> io::Result<()> {
    // The folder is built into the library, and the compiler alone would not notice a new file.
    println!("cargo::rerun-if-changed=cases");

    // A procedural macro takes only a literal, and runs in the user's crate, which does not know where this one lies.
    let cases = env::current_dir()?.join("cases");
    let tests = format!("$crate::testing::tests_of! {{ $name {cases:?} {NOT_OF_TARGETS} }}");
    let code =
        format!("#[doc(hidden)] #[macro_export] macro_rules! built_in_tests {{ ($name:ident) => {{ {tests} }} }}");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("built_in_tests.rs"), code)
}
