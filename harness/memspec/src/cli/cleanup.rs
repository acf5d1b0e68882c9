//! Leaves nothing behind, whether a command ends by itself or by a signal. What a killed one left, the next removes.

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use memspec_confine::folders;
use tempfile::TempDir;

use crate::run::process;

/// Threads that are still at work may add a file while the folder is being emptied.
const ATTEMPTS: usize = 10;
const PREFIX: &str = "memspec-";
/// The file in such a folder that its process keeps locked. A scratch folder that the user has kept has none.
const IN_USE: &str = ".in-use";

/// Holds the one folder in which all the temporary files of this process are made.
pub struct Cleanup {
    folder: Option<PathBuf>,
    _lock: Option<File>,
}

impl Cleanup {
    pub fn arm() -> Result<Self> {
        // Listening comes first, so that no signal finds the folder unwatched.
        #[cfg(unix)]
        let mut signals = signal_hook::iterator::Signals::new(signals_to_heed())?;
        // An orphan that is killed would otherwise stay a zombie, in a container whose first process reaps none.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        // Many commands need no folder, and the others say for themselves that they can make none.
        let folder = TempDir::with_prefix(PREFIX).ok().map(TempDir::keep);
        let lock = folder.as_deref().and_then(|folder| lock(folder).ok());
        #[cfg(unix)]
        folder.iter().for_each(|own| _ = remove_abandoned(own));
        folder.iter().for_each(|folder| _ = tempfile::env::override_temp_dir(folder));
        #[cfg(unix)]
        {
            let folder = folder.clone();
            std::thread::Builder::new().spawn(move || {
                if let Some(signal) = signals.forever().next() {
                    process::halt();
                    remove(folder.as_deref());
                    // A shell stops its loop only if the signal itself ended the command.
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
            })?;
        }
        Ok(Self { folder, _lock: lock })
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _whole = process::uninterrupted();
        remove(self.folder.as_deref());
        #[cfg(target_os = "linux")]
        while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
    }
}

/// The file gets its name only once it is locked, or the folder could be taken for an abandoned one.
fn lock(folder: &Path) -> io::Result<File> {
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.as_file().lock()?;
    Ok(draft.persist(folder.join(IN_USE))?)
}

/// Those of the user whose process has the `own` folder.
#[cfg(unix)]
fn remove_abandoned(own: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;

    let user = own.metadata()?.uid();
    for entry in fs::read_dir(env::temp_dir())?.flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        // NFS gives such a lock only on a file that is open for writing.
        let lock = || File::options().write(true).open(entry.path().join(IN_USE));
        if is_ours && entry.path() != own && lock().is_ok_and(|lock| lock.try_lock().is_ok()) {
            remove(Some(&entry.path()));
        }
    }
    Ok(())
}

fn remove(folder: Option<&Path>) {
    let Some(folder) = folder else { return };
    (0..ATTEMPTS).take_while(|_| folder.exists()).for_each(|_| _ = folders::remove(folder));
}

/// One that is ignored already, as under `nohup`, stays so.
#[cfg(unix)]
#[allow(unsafe_code, reason = "it calls the kernel")]
fn signals_to_heed() -> impl Iterator<Item = i32> {
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(|&signal| {
        // SAFETY: with no new action, the call only fills in the old one, for which zeros are a valid start.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    })
}
