//! Runs a command so that it changes none of the user's files, reaches no service, and leaves no process behind.
//!
//! It guards against accidents, not against hostile code. The [`Warden`] works on any Unix, and the rest on Linux.

pub mod folders;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "it calls the kernel")]
mod linux;
mod warden;

use std::{
    env,
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::Command,
};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use linux::{Confinement, Own};
use serde::Serialize;
pub use warden::Warden;

/// What a command may do for real.
#[derive(Debug, Clone, Default)]
pub struct Permits {
    pub writes: Vec<PathBuf>,
    pub network: bool,
}

/// What a command that has ended did, or tried to do.
#[derive(Debug, Clone, Default)]
pub struct Conduct {
    /// The addresses that it was kept from.
    pub blocked: Vec<String>,
    /// Whether it may have used a permit.
    pub has_acted: bool,
    pub scratch: Option<Scratch>,
}

/// Where a command's writes went.
#[derive(Debug, Clone, Serialize)]
pub struct Scratch {
    /// It mirrors the root folder. `None` if it was deleted.
    pub folder: Option<PathBuf>,
    /// As the command saw them, the largest first.
    pub files: Vec<PathBuf>,
    pub bytes: u64,
}

/// Puts an entry ahead of those that the process would have had in a list.
pub fn prepend(command: &mut Command, variable: &str, entry: &OsStr) {
    let set = command.get_envs().find(|(name, _)| *name == variable).map(|(_, list)| list.map(OsString::from));
    let mut list = OsString::from(entry);
    // An empty entry would mean the working directory.
    if let Some(rest) = set.unwrap_or_else(|| env::var_os(variable)).filter(|rest| !rest.is_empty()) {
        list.extend([":".as_ref(), rest.as_os_str()]);
    }
    command.env(variable, list);
}
