//! In a namespace of its own, the script sees the files as they are, and the kernel sends its changes elsewhere.

use std::{
    collections::HashSet,
    env, fs, io,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    lazy::LazyFiles,
    mounts::{Layer, Mounts},
    scratch::{ScratchFolder, make_folders},
};
use crate::folders::subfolders;

/// These hold no files of the user's, or sockets, which cannot be reached through an overlay.
const UNCOVERED: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];

pub struct Overlay {
    /// What a command does before `exec` cannot be taken off it again.
    is_withdrawn: Arc<AtomicBool>,
}

impl Overlay {
    /// Arranges for `command` to start under an overlay.
    pub fn around(
        command: &mut Command,
        scratch: &ScratchFolder,
        allowed: &[PathBuf],
    ) -> io::Result<(Self, LazyFiles)> {
        let (scratch, is_withdrawn) = (scratch.path()?, Arc::new(AtomicBool::new(false)));
        let mut mounts =
            plan(&scratch, allowed, env::current_dir()?.join(command.get_current_dir().unwrap_or("".as_ref())))?;
        let (lazy_files, mounter) = LazyFiles::new(scratch, allowed)?;
        let overlay = Self { is_withdrawn: is_withdrawn.clone() };
        let enter = move || {
            if !is_withdrawn.load(Ordering::Relaxed) {
                mounts.enter()?;
                // With no FUSE, the overlay still keeps the files safe, and only copies them sooner.
                let _ = mounter.mount();
            }
            Ok(())
        };
        // SAFETY: `enter` makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
        Ok((overlay, lazy_files))
    }

    /// If the command failed to start because the kernel gave it no overlay, says why, and lets it start without.
    pub fn withdraw(&self, error: &io::Error) -> Option<String> {
        let code = error.raw_os_error().filter(|&code| code >= Mounts::REFUSED)? - Mounts::REFUSED;
        self.is_withdrawn.store(true, Ordering::Relaxed);
        Some(match code {
            libc::ENOSPC => "this system's limit on namespaces is reached, or is 0".into(),
            _ => io::Error::from_raw_os_error(code).to_string(),
        })
    }
}

fn plan(scratch: &Path, allowed: &[PathBuf], here: PathBuf) -> io::Result<Mounts> {
    let here = here.canonicalize()?;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let places: Vec<_> = [here.clone(), scratch.into()].into_iter().chain(home).collect();
    let mut covered = vec![PathBuf::from("/dev/shm")];
    cover("/".as_ref(), &splits(&places, scratch.metadata()?)?, &mut covered);
    // Once the scratch folder lies under an overlay, no other can be put in it.
    covered.sort_by_key(|folder| scratch.starts_with(folder));
    let layers = covered.into_iter().enumerate().map(|(number, lower)| {
        let work = Path::new(ScratchFolder::WORK).join(number.to_string());
        Layer::new(&lower, &make_folders(scratch, &lower)?, &make_folders(scratch, &work)?)
    });
    Mounts::new(layers.collect::<io::Result<_>>()?, allowed, &here)
}

/// The folders that cannot be covered whole. An overlay hides the mounts under it; and without privileges it cannot copy
/// a folder of someone else's, as it must to write beneath one, which scripts do at these `places`.
fn splits(places: &[PathBuf], ours: fs::Metadata) -> io::Result<HashSet<PathBuf>> {
    let table = String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).into_owned();
    let unescaped =
        |path: &str| path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\");
    let points = table.lines().filter_map(|line| line.split(' ').nth(4)).map(unescaped).map(PathBuf::from);
    let is_foreign =
        |folder: &&Path| folder.metadata().is_ok_and(|it| (it.uid(), it.gid()) != (ours.uid(), ours.gid()));
    let foreign = places
        .iter()
        .filter(|_| ours.uid() != 0)
        .filter_map(|place| place.ancestors().find(is_foreign))
        .map(PathBuf::from);
    Ok(points.chain(foreign).flat_map(|path| path.ancestors().skip(1).map(PathBuf::from).collect::<Vec<_>>()).collect())
}

fn cover(folder: &Path, splits: &HashSet<PathBuf>, covered: &mut Vec<PathBuf>) {
    for child in subfolders(folder) {
        match child.to_str() {
            Some(path) if UNCOVERED.contains(&path) => {}
            _ if splits.contains(&child) => cover(&child, splits, covered),
            _ => covered.push(child),
        }
    }
}
