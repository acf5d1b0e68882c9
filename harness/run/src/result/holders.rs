//! The split of a script's peak, as a golden and a pull request's comment need it.

use std::{collections::BTreeMap, env, path::Path};

use memspec_core::{
    golden::slashed,
    report::{Holders, Line, When},
};
use memspec_replay::{Held, Owner, Split};

use super::DeviceRun;

/// These are no operations of the script's, and come and go with a compiler's cache.
const UNTELLING: [&str; 4] = ["", "autotuning", "compilation", "compiled"];

pub fn of(row: &DeviceRun) -> Option<Holders> {
    let Split { owners, requester, operations, .. } = row.explanation.as_ref()?.split.as_ref()?;
    let mut by_line = BTreeMap::<_, u64>::new();
    for Held { kind, bytes, owner } in owners {
        let owner = owner.as_ref().map(|it| (function(it), it.operation.as_str(), it.path.as_str(), it.line));
        *by_line.entry((*kind, owner.unwrap_or_default())).or_default() += bytes;
    }
    let mut by_line = Vec::from_iter(by_line);
    by_line.sort_by_key(|&(_, bytes)| bytes);

    let here = env::current_dir().unwrap_or_default();
    let top = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    // A fused kernel and a backward pass are named after plain operations.
    let plain = operations.iter().flat_map(|name| name.trim_end_matches(" backward").split('+'));
    let mut holders = Holders {
        when: requester.as_ref().map(|owner| When { phase: owner.phase.clone(), function: function(owner).into() }),
        operations: plain.filter(|name| !UNTELLING.contains(name)).map(String::from).collect(),
        ..Holders::default()
    };
    for ((kind, (function, operation, path, line)), bytes) in by_line {
        let operations = holders.bytes.entry(kind).or_default().entry(function.into()).or_default();
        *operations.entry(operation.into()).or_default() += bytes;
        if let Ok(file) = Path::new(path).strip_prefix(top) {
            let operations = holders.lines.entry(kind).or_default().entry(function.into()).or_default();
            operations.insert(operation.into(), Line { file: slashed(file), line });
        }
    }
    Some(holders)
}

/// Code outside any function goes by its file's name.
fn function(owner: &Owner) -> &str {
    owner.file.rsplit('/').next().filter(|_| owner.function == "<module>").unwrap_or(&owner.function)
}
