//! Keeps PyTorch's snapshots: one file for a process with all its cards, and so one for each rank that has a row.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use memspec_core::note;

use super::DeviceRun;
use crate::process;

/// A mistyped path should not cost a whole run. The ranks are known only afterwards, so any rank's file is looked at.
pub fn check(file: &Path) -> Result<()> {
    let folder = path::absolute(file)?.with_file_name("");
    ensure!(folder.is_dir() && !file.is_dir(), "cannot write {}: it is no file in an existing folder", file.display());
    for name in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
        let text = name.to_string_lossy();
        let ranks = text.split('.').filter_map(|part| part.strip_prefix("rank")?.parse().ok());
        let taken = ranks.map(|rank| of_rank(file, rank)).find(|taken| taken.file_name() == Some(&name));
        taken.as_deref().map(ensure_replaceable).transpose()?;
    }
    ensure_replaceable(file)
}

/// A snapshot is a pickle of a dict whose first key is `segments`.
fn ensure_replaceable(file: &Path) -> Result<()> {
    let mut start = Vec::new();
    if file.is_file() {
        let read = File::open(file).and_then(|opened| opened.take(32).read_to_end(&mut start));
        read.with_context(|| format!("cannot read {}", file.display()))?;
    }
    let is_snapshot = start.starts_with(b"\x80") && start.windows(8).any(|word| word == b"segments");
    ensure!(
        start.is_empty() || is_snapshot,
        "writing {} would destroy a file that is no snapshot; name another file, or remove it first",
        file.display()
    );
    Ok(())
}

pub fn keep(rows: &mut [DeviceRun], file: &Path) -> Result<()> {
    if rows.is_empty() {
        note!("{} was not written, because there is no snapshot", file.display());
    }
    let ranks: BTreeSet<_> = rows.iter().flat_map(|row| row.ranks.clone()).collect();
    let _whole = process::uninterrupted();
    for rows in rows.chunk_by_mut(|one, other| one.rank == other.rank) {
        let kept = if ranks.len() > 1 { of_rank(file, rows[0].rank) } else { file.into() };
        let recorded = &rows.iter().find(|row| row.explanation.is_some()).unwrap_or(&rows[0]).recorded;
        ensure_replaceable(&kept)?;
        fs::copy(recorded, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
        rows.iter_mut().for_each(|row| row.snapshot = Some(kept.clone()));
    }
    Ok(())
}

/// `run.pickle` becomes `run.rank3.pickle`.
fn of_rank(file: &Path, rank: u64) -> PathBuf {
    let mut name = file.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".rank{rank}"));
    file.extension().into_iter().for_each(|extension| name.extend([".".as_ref(), extension]));
    file.with_file_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        journal::{Card, Entry, Figures},
        judge::Verdict,
        result::rows,
    };

    #[test]
    fn one_rank_has_the_file_itself_and_several_have_one_each() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let row = |ranks: &[u64]| {
            let snapshot = folder.path().join(ranks[0].to_string());
            fs::write(&snapshot, ranks[0].to_string()).unwrap();
            let device = Some(Figures { cards: vec![Card::default()], ..Figures::default() });
            let row = rows::of(&Entry { device, snapshot, ..Entry::default() }, &Verdict::Fits).remove(0);
            DeviceRun { rank: ranks[0], ranks: ranks.into(), ..row }
        };
        let read = |name| fs::read_to_string(folder.path().join(name)).ok();
        let mut rows = [row(&[0]), row(&[1, 2])];
        keep(&mut rows, &folder.path().join("a.b.pickle"))?;
        let found = ["a.b.rank0.pickle", "a.b.rank1.pickle", "a.b.rank2.pickle", "a.b.pickle"].map(read);
        assert_eq!(found, [Some("0".into()), Some("1".into()), None, None]);
        assert_eq!(rows[1].snapshot, Some(folder.path().join("a.b.rank1.pickle")));
        keep(&mut [row(&[0]), row(&[0])], &folder.path().join("one"))?;
        assert_eq!(read("one"), Some("0".into()));
        Ok(())
    }
}
