//! Writes a run's differences into a list, below whatever its owner has written there.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::{Difference, Known, Texts, first_failure, read};
use crate::{
    level::Level,
    report::{CaseReport, Report},
    stored, yaml,
};

const MARK: &str = "--- # Blessed by memspec.";
const ADVICE: &str = "Blessing again rewrites what follows, and keeps each `why`.";

impl Known {
    /// Lists in `file` each case that does not hold after this list and the file's own part, and marks them all as known.
    /// Returns how many differences the file's blessed part then has.
    pub fn bless(mut self, file: &Path, report: &mut Report) -> Result<usize> {
        let text = if file.exists() { read(file)? } else { String::new() };
        let own = text.split_inclusive('\n').take_while(|line| !line.starts_with(MARK)).collect::<String>();
        let own_differences = Self::parse(file, &own)?.0;
        let mut blessed = Self::parse(file, &text)?.0.split_off(own_differences.len());
        self.0.extend(own_differences);
        self.apply(report);

        blessed
            .iter_mut()
            .filter(|it| it.level.is_none_or(|level| level == report.level))
            .for_each(|it| it.prune(report));
        Self(blessed.clone()).apply(report);
        report.cases.iter().filter(|case| !case.holds()).for_each(|case| enter(&mut blessed, case, report.level));
        blessed.retain(|it| it.cases.as_ref().is_none_or(|cases| !cases.is_empty()));

        let end_of_line = if own.is_empty() || own.ends_with('\n') { "" } else { "\n" };
        let text = format!("{own}{end_of_line}{MARK} {ADVICE}\n{}", yaml::write(&blessed));
        stored::replace(file, &text)?;
        let count = blessed.len();
        Self(blessed).apply(report);
        Ok(count)
    }
}

impl Difference {
    /// Forgets the cases that no longer differ in this way, and those that are gone from a file that was run whole.
    fn prune(&mut self, report: &Report) {
        let before = self.clone();
        let still_differs = |case: &CaseReport| !case.holds() && before.covers(case, case.file.as_ref());
        for (end, names) in self.cases.iter_mut().flatten() {
            let run = Vec::from_iter(report.cases.iter().filter(|case| Path::new(&case.file).ends_with(end)));
            let is_whole = report.shard.is_none() && run.iter().any(|case| report.scope.covers(&case.key));
            names.retain(|name| {
                run.iter().find(|case| case.name == *name).map_or(!is_whole, |case| still_differs(case))
            });
        }
        self.cases.iter_mut().for_each(|cases| cases.retain(|_, names| !names.is_empty()));
    }
}

/// Cases that first fail in the same way are one difference. A crash, and a listed case that passes, cannot be blessed.
fn enter(blessed: &mut Vec<Difference>, case: &CaseReport, level: Level) {
    let one = |text: &str| Some(Texts::One(text.into()));
    let new = match (first_failure(case), &case.failures[..], &case.unsupported) {
        (Some((step, fact)), [failure, ..], _) => {
            let why = format!("At `{step}`, {}", failure.message);
            Difference { why, step: one(step), fact: one(fact), level: Some(level), ..Difference::default() }
        }
        (_, [], Some(gap)) => {
            Difference { why: gap.reason.clone(), unsupported: one(&gap.reason), ..Difference::default() }
        }
        _ => return,
    };
    let is_same = |it: &Difference| {
        (&it.step, &it.fact, &it.unsupported, it.level) == (&new.step, &new.fact, &new.unsupported, new.level)
    };
    let place = blessed.iter().position(is_same).unwrap_or_else(|| {
        blessed.push(new);
        blessed.len() - 1
    });
    if blessed[place].step.is_some() {
        blessed[place].cases.get_or_insert_default().entry(key(case)).or_default().push(case.name.clone());
    }
}

/// Its path from the suite's own folder on, which holds wherever memspec is run from and fits no file further down.
fn key(case: &CaseReport) -> PathBuf {
    let names = Path::new(&case.file).components().rev().take_while(|part| matches!(part, Component::Normal(_)));
    Vec::from_iter(names.take(Path::new(&case.key).components().count() + 1)).into_iter().rev().collect()
}
