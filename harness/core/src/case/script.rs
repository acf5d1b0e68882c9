//! The arguments of a `script` step.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Declaration, Ranks};
use crate::{
    gpu::Gpu,
    yaml::{self, Content, Error, Node},
};

/// Runs a Python script on a simulated GPU.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [{"required": ["path"]}, {"required": ["command"]}]))]
pub struct Script {
    /// From the case file.
    pub path: Option<PathBuf>,
    /// In place of `path`, as it is typed in the current folder.
    #[schemars(extend("type" = ["array", "string"]))]
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    /// Variables to add to the environment.
    pub env: Option<BTreeMap<String, String>>,
    #[schemars(with = "Option<String>", extend("examples" = Gpu::names().collect::<Vec<_>>()))]
    pub gpu: Option<Gpu>,
    /// The number of cards in the whole job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<NonZeroU64>,
    /// The ranks to run besides those that memspec chooses: `all`, or such as `"5, 8-15"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ranks: Option<Ranks>,
    pub steps: Option<NonZeroU64>,
    /// Runs every step and batch, and skips none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<bool>,
    #[schemars(with = "Option<Vec<String>>")]
    pub assume: Option<Vec<Declaration>>,
    /// In seconds.
    pub timeout: Option<NonZeroU64>,
}

impl Script {
    pub(super) fn check(&self) -> Result<(), String> {
        match (&self.path, &self.command) {
            (None, None) => return Err("`path` or `command` is missing".into()),
            (Some(_), Some(_)) => return Err("`script` takes `path` or `command`, not both".into()),
            (_, Some(words)) if words.is_empty() => return Err("`command` is empty".into()),
            _ => {}
        }
        let mut names = self.env.iter().flat_map(BTreeMap::keys);
        let misfit = names.find(|name| name.is_empty() || name.contains('='));
        misfit.map_or(Ok(()), |name| Err(format!("`{name}` cannot name a variable")))
    }
}

/// Rewrites a command that is one text as the list of its words.
pub(super) fn split_command(command: &mut Node) -> yaml::Result<()> {
    let (line, Content::Text(text)) = (command.line, &command.content) else { return Ok(()) };
    let words = shlex::split(text).ok_or_else(|| Error::at(line, "`command` has an open quote"))?;
    if let Some(sign) = words.iter().find(|word| ["&&", "||", "|", ";", "<", ">", ">>"].contains(&word.as_str())) {
        return Err(Error::at(line, format!("no shell reads `command`, so `{sign}` needs `sh -c '...'`")));
    }
    if words.first().is_some_and(|first| first.contains('=')) {
        return Err(Error::at(line, "no shell reads `command`, so variables belong in `env`"));
    }
    command.content =
        Content::List(words.into_iter().map(|word| Node { line, content: Content::Text(word) }).collect());
    Ok(())
}
