//! Folders that a script has had its way with.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// As [`fs::remove_dir_all`], whatever the permissions inside.
pub fn remove(folder: &Path) -> io::Result<()> {
    unlock(folder);
    fs::remove_dir_all(folder)
}

/// The kernel, and some scripts, leave folders that not even their owner may list or empty.
pub(crate) fn unlock(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    subfolders(folder).for_each(|child| unlock(&child));
}

/// Links are not followed.
pub(crate) fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let children = fs::read_dir(folder).into_iter().flatten().flatten();
    children.filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir())).map(|child| child.path())
}
