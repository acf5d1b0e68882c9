//! A library for the script's processes, which `build.rs` compiles apart.
//!
//! memspec cannot change folder or start a program in a process's stead. So where the name leads to the scratch folder,
//! it says that there is no such file, and these ask again by the location that opening the name reveals.

use std::ffi::{CStr, c_char, c_int, c_long};

type Name = *const c_char;

const ENOENT: c_int = 2;
const O_PATH: c_int = 0o10_000_000;
const O_CLOEXEC: c_int = 0o2_000_000;
const PATH_MAX: usize = 4096;
const SYS_CHDIR: c_long = if cfg!(target_arch = "x86_64") { 80 } else { 49 };
const SYS_EXECVE: c_long = if cfg!(target_arch = "x86_64") { 59 } else { 221 };

unsafe extern "C" {
    static environ: *const Name;
    fn __errno_location() -> *mut c_int;
    fn close(descriptor: c_int) -> c_int;
    fn execvpe(file: Name, arguments: *const Name, variables: *const Name) -> c_int;
    fn open(name: Name, flags: c_int, ...) -> c_int;
    fn readlink(name: Name, target: *mut c_char, size: usize) -> isize;
    fn snprintf(text: *mut c_char, size: usize, format: Name, ...) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

/// It allocates nothing, since it may run between `vfork` and `exec`.
unsafe fn by_name_or_location(name: Name, act: impl Fn(Name) -> c_int) -> c_int {
    unsafe {
        let result = act(name);
        if result >= 0 || *__errno_location() != ENOENT {
            return result;
        }
        let descriptor = open(name, O_PATH | O_CLOEXEC);
        if descriptor < 0 {
            return result;
        }
        let (mut link, mut location) = ([0; 32], [0; PATH_MAX]);
        snprintf(link.as_mut_ptr(), link.len(), c"/proc/self/fd/%d".as_ptr(), descriptor);
        readlink(link.as_ptr(), location.as_mut_ptr(), location.len() - 1);
        close(descriptor);
        act(location.as_ptr())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn chdir(name: Name) -> c_int {
    unsafe { by_name_or_location(name, |name| syscall(SYS_CHDIR, name) as c_int) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(name: Name, arguments: *const Name, variables: *const Name) -> c_int {
    unsafe { by_name_or_location(name, |name| syscall(SYS_EXECVE, name, arguments, variables) as c_int) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(name: Name, arguments: *const Name) -> c_int {
    unsafe { execve(name, arguments, environ) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: Name, arguments: *const Name) -> c_int {
    unsafe {
        let search = |name| execvpe(name, arguments, environ);
        if CStr::from_ptr(name).to_bytes().contains(&b'/') { by_name_or_location(name, search) } else { search(name) }
    }
}
