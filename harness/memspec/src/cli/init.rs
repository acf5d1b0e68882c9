//! `memspec init`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;

use super::output::Destination;
use crate::{
    case,
    golden::{self, Memory},
    judge,
    target::Reference,
    words::printable,
};

const CASE: &str = include_str!("init/first.yaml");
const WORKFLOW: &str = include_str!("init/workflow.yml");
/// No account can have this name, so the workflow runs nobody's code until it is replaced.
const PLACEHOLDER: &str = "YOUR_ORGANISATION/memspec@main";

/// Writes a first case, its golden and a GitHub workflow; it overwrites nothing
#[derive(Args)]
pub struct Init {
    /// The root of your repository
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The copy of memspec's repository that the workflow uses
    #[arg(long, value_name = "OWNER/NAME@REF", value_parser = action)]
    action: Option<String>,
}

/// The name goes into YAML as it is.
fn action(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/@._-".contains(c));
    let is_whole = text.split_once('@').is_some_and(|(name, reference)| name.contains('/') && !reference.is_empty());
    (is_plain && is_whole)
        .then(|| text.into())
        .ok_or("expected a repository and a revision, as in example/memspec@main")
}

impl Init {
    pub fn run(self) -> Result<bool> {
        let mut said = Vec::new();
        let mut write = |path: &str, text: &str| -> Result<bool> {
            let file = self.folder.join(path);
            let is_new = create(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
            let shown = printable(&file.strip_prefix(".").unwrap_or(&file).to_string_lossy());
            said.push(if is_new { format!("wrote {shown}") } else { format!("kept {shown}, which exists") });
            Ok(is_new)
        };
        // A golden made from our case would be wrong for one of the user's.
        if write("cases/first.yaml", CASE)? {
            let report = judge::run(&case::parse("first.yaml".as_ref(), CASE.as_bytes())?, &Reference);
            let memories: Vec<_> = report.cases.iter().map(Memory::of).collect();
            write(&format!("golden/first.yaml{}", golden::SUFFIX), &golden::render(&report.target, memories.iter()))?;
        }
        write("cases/.schema.json", &case::schema())?;
        let workflow = WORKFLOW.replace(PLACEHOLDER, self.action.as_deref().unwrap_or(PLACEHOLDER));
        if write(".github/workflows/memspec.yml", &workflow)? && self.action.is_none() {
            said.push(format!("\nIn the workflow, replace {PLACEHOLDER} with your copy of memspec."));
        }
        said.push("Run `memspec check`, and `memspec check --bless` to accept a change.".into());
        Destination::default().emit(|out| writeln!(out, "{}", said.join("\n")))?;
        Ok(true)
    }
}

/// Returns whether the file is new.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path)).map(|()| true),
    }
}
