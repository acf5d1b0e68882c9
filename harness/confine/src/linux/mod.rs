//! Keeps a command from the user's files and from the network. The kernel does the keeping, so it holds for any program.
//!
//! Changes to files go to a `scratch` folder: through an `overlay` where the system gives one, and else by `redirect`.

mod call;
mod filter;
mod lazy;
mod mounts;
mod network;
mod opens;
mod overlay;
mod redirect;
mod scratch;
mod services;
mod supervisor;

use std::{
    fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::{Context, Result, anyhow};
use network::Gatekeeper;
use overlay::Overlay;
use redirect::Redirector;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use scratch::ScratchFolder;
use services::Services;
use supervisor::{Files, Staff, Supervisor};

use crate::{Conduct, Permits};

/// What the caller has set up for the command, which may use it for real.
pub struct Own {
    pub folders: Vec<PathBuf>,
    /// On loopback.
    pub ports: Vec<u16>,
}

/// Each has a scratch folder and a supervisor of its own, so any number may run at once.
pub struct Confinement {
    supervisor: Supervisor,
    /// There is none if all writes are permitted.
    scratch: Option<ScratchFolder>,
    may_write: bool,
}

impl Confinement {
    /// Starts `command`. `on_refusal` is told at once of each address that it is kept from.
    pub fn start(command: &mut Command, permits: &Permits, own: &Own, on_refusal: fn(&str)) -> Result<(Child, Self)> {
        let resolve =
            |path: &PathBuf| fs::canonicalize(path).with_context(|| format!("cannot find {}", path.display()));
        let allowed = permits.writes.iter().chain(&own.folders).map(resolve).collect::<Result<Vec<_>>>()?;
        let spawn = |command: &mut Command, files, scratch| {
            let staff = Staff { gatekeeper: Gatekeeper::new(permits.network, Services::new(own), on_refusal), files };
            let (started, supervisor) = Supervisor::spawn(command, staff)?;
            io::Result::Ok((started, Self { supervisor, scratch, may_write: !permits.writes.is_empty() }))
        };
        let offline = |error| {
            anyhow!(
                "cannot keep the script off the network, which takes seccomp: {error}. --allow-network does without"
            )
        };

        let (started, confinement) = if allowed.iter().any(|path| path.parent().is_none()) {
            spawn(command, Files::Real, None).map_err(offline)?
        } else {
            let scratch = ScratchFolder::new()?;
            let (overlay, lazy_files) = Overlay::around(command, &scratch, &allowed).context(UNPREPARED)?;
            let tried = spawn(command, Files::Overlaid(lazy_files), Some(scratch));
            match tried {
                Ok((Err(error), _)) if let Some(refusal) = overlay.withdraw(&error) => {
                    let scratch = ScratchFolder::new()?;
                    let redirector = Redirector::around(command, &scratch, allowed).context(UNPREPARED)?;
                    spawn(command, Files::Redirected(redirector), Some(scratch))
                        .map_err(|error| unprotected(&refusal, &error))?
                }
                tried => tried.map_err(offline)?,
            }
        };
        let program = command.get_program().display();
        Ok((started.map_err(|error| anyhow!("cannot start {program}: {error}"))?, confinement))
    }

    /// Call it once the command has ended.
    pub fn finish(self, keep_scratch: bool) -> Conduct {
        let (Gatekeeper { is_open, outside, .. }, has_watched) = self.supervisor.finish();
        Conduct {
            has_acted: self.may_write || (is_open && !(has_watched && outside.is_empty())),
            blocked: outside.into_iter().filter(|_| !is_open).collect(),
            scratch: self.scratch.and_then(|scratch| scratch.finish(keep_scratch)),
        }
    }
}

/// Sets the soft limit on file locks for the command and all that it starts, unless the hard one is lower.
pub fn limit_locks(command: &mut Command, limit: u64) {
    let limit = Rlimit { current: Some(limit), ..getrlimit(Resource::Locks) };
    // SAFETY: it makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || setrlimit(Resource::Locks, limit).or(Ok(()))) };
}

const UNPREPARED: &str = "cannot prepare the scratch folder";

fn unprotected(overlay: &str, seccomp: &io::Error) -> anyhow::Error {
    anyhow!(
        "the script was not started, because nothing here can keep it from changing your files. There is no overlay \
         ({overlay}), and seccomp cannot redirect its writes ({seccomp}). Use Linux 5.9 or later, in a container or \
         sandbox that allows either user namespaces or seccomp's notifications"
    )
}

/// The result of a system call, or the error that it left.
fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}

fn below_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
