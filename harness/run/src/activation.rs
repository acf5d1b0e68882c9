//! Runs a case's `command` as if a Python's environment had been activated.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{self, Path, PathBuf},
};

/// Puts the programs beside `python` first on the `PATH` of `variables`, and returns the command to start.
pub fn activate(python: OsString, words: &[String], variables: &mut BTreeMap<OsString, OsString>) -> Vec<OsString> {
    let search = variables.get(OsStr::new("PATH")).cloned().or_else(|| env::var_os("PATH")).unwrap_or_default();
    let python = locate(python.as_ref()).unwrap_or(python.into());
    let folder = python.parent().filter(|folder| folder.is_absolute());
    if let Ok(search) = env::join_paths(folder.map(PathBuf::from).into_iter().chain(env::split_paths(&search))) {
        variables.insert("PATH".into(), search);
    }
    // An environment may lack these names, and then another's must not answer to them.
    let program: Vec<OsString> = match words[0].as_str() {
        "python" | "python3" => vec![python.into()],
        "torchrun" if !python.with_file_name("torchrun").is_file() => {
            vec![python.into(), "-m".into(), "torch.distributed.run".into()]
        }
        other => vec![other.into()],
    };
    program.into_iter().chain(words[1..].iter().map(OsString::from)).collect()
}

/// Links are not followed, since an environment's Python is one.
pub fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return path::absolute(program).ok();
    }
    let found = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|file| file.is_file());
    path::absolute(found?).ok()
}
