//! `memspec fuzz`.

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use memspec_core::note;

use super::{chosen::known_of, level::LevelOption, output::PlainOutput, target::TargetOptions};
use crate::{
    fuzz::{self, Search, Steps, Subject},
    table,
    units::grouped,
    words::printable,
};

/// Looks for a program on which a target and the reference disagree, and saves the smallest as a case
#[derive(Args)]
pub struct Fuzz {
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    level: LevelOption,
    /// A list of the target's known differences, whose `step` and `fact` do not end the search; may be repeated
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
    /// How many programs to try
    #[arg(long, short = 'n', value_name = "N", default_value = "1000")]
    programs: NonZeroU64,
    /// Repeats an earlier search [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// What the programs are about; may be repeated [default: all]
    #[arg(long, value_enum)]
    subject: Vec<Subject>,
    /// The folder in which to save a disagreement
    #[arg(long, value_name = "DIR", default_value = ".")]
    save: PathBuf,
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    output: PlainOutput,
}

impl Fuzz {
    pub fn run(self) -> Result<bool> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build()?;
        let target = self.target.open(false)?;
        let target = self.level.level.of(&*target);
        let known = known_of(&target, &self.known)?;
        let subjects = if self.subject.is_empty() { Subject::value_variants() } else { &self.subject };
        let seed = self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000);
        let bar = ProgressBar::new(self.programs.get());
        let search = pool.install(|| {
            fuzz::search_past(&known, &target, subjects, seed, self.programs.get(), |done| bar.set_position(done))
        });
        bar.finish_and_clear();

        self.output.emit(&search, write_text)?;
        if let Some(finding) = &search.finding {
            // An earlier finding of this name may have been edited since.
            let copies = (2..).map(|copy| format!("{}-{copy}", finding.name));
            let mut files =
                [finding.name.clone()].into_iter().chain(copies).map(|stem| self.save.join(format!("{stem}.yaml")));
            let file = files.find(|file| !file.exists()).expect("the names do not end");
            let saved = fs::create_dir_all(&self.save).and_then(|()| fs::write(&file, &finding.case));
            saved.with_context(|| format!("cannot write {}", file.display()))?;
            note!("saved the case as {}", file.display());
        }
        Ok(search.holds())
    }
}

fn write_text(search: &Search, out: &mut dyn Write) -> io::Result<()> {
    let programs = search.programs.iter().map(|(subject, count)| {
        (subject.to_string(), vec![count.agreed, count.unsupported, count.known, count.disagreed])
    });
    write_counts(&["programs", "agreed", "unsupported", "known", "disagreed"], programs, out)?;
    let row = |(name, count): (&&str, &Steps)| (name.to_string(), vec![count.succeeded, count.refused]);
    write_counts(&["steps", "succeeded", "refused"], search.steps.iter().map(row), out)?;
    if !search.kinds.is_empty() {
        write_counts(&["steps with", "succeeded", "refused"], search.kinds.iter().map(row), out)?;
    }
    let (target, level, seed) = (printable(&search.target), search.level.remark(), search.seed);
    match &search.finding {
        Some(finding) => {
            writeln!(out, "{target} and the reference disagree{level} (seed {seed}):\n\n{}", finding.case.trim_end())
        }
        None if search.holds() => {
            writeln!(out, "no disagreement between {target} and the reference{level} (seed {seed})")
        }
        None => writeln!(out, "nothing was compared: {target} supports none of the programs"),
    }
}

fn write_counts(
    header: &[&str],
    rows: impl Iterator<Item = (String, Vec<u64>)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let rows = rows.map(|(name, counts)| [name].into_iter().chain(counts.into_iter().map(grouped)).collect());
    let header: Vec<String> = header.iter().map(|&title| title.into()).collect();
    table::write([header].into_iter().chain(rows), |column| column > 0, out)?;
    writeln!(out)
}
