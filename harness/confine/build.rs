mod embed;

fn main() {
    if embed::is_for_glibc() {
        embed::build_library("src/linux/redirect/preload.rs", "preload", "libmemspec-preload.so");
    }
}
