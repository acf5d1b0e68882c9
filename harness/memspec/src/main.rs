fn main() -> std::process::ExitCode {
    memspec::cli::main()
}
