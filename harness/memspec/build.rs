fn main() {
    // The suite is built into the binary, and the compiler alone would not notice a new case file.
    println!("cargo::rerun-if-changed=cases");
}
