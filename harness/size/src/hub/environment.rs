//! The variables and files by which huggingface_hub is set up, read as it reads them.

use std::{env, fs, io, path::PathBuf};

use anyhow::{Result, ensure};

#[derive(Clone)]
pub(super) enum Token {
    /// With the variable's name.
    Given(String, &'static str),
    /// By `hf auth login`.
    Saved(String),
    /// With the reason.
    Absent(String),
}

impl Token {
    pub fn find() -> Result<Self> {
        let given = |name| Some(Self::Given(variable(name)?, name));
        let token = match is_on(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]) {
            true => Self::Absent("HF_HUB_DISABLE_IMPLICIT_TOKEN keeps your token back".into()),
            false => given("HF_TOKEN").or_else(|| given("HUGGING_FACE_HUB_TOKEN")).unwrap_or_else(Self::saved),
        };
        let is_plain = token.secret().is_none_or(|secret| secret.bytes().all(|byte| byte.is_ascii_graphic()));
        ensure!(is_plain, "{} has a character that no token has", token.name());
        Ok(token)
    }

    fn saved() -> Self {
        let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
        match fs::read_to_string(&file) {
            Ok(text) if !text.trim().is_empty() => Self::Saved(text.trim().into()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Self::Absent(format!("the token in {} cannot be read: {error}", file.display()))
            }
            _ => Self::Absent("HF_TOKEN is not set, nor has `hf auth login` saved a token".into()),
        }
    }

    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Given(secret, _) | Self::Saved(secret) => Some(secret),
            Self::Absent(_) => None,
        }
    }

    fn name(&self) -> &str {
        if let Self::Given(_, name) = self { name } else { "the token of `hf auth login`" }
    }

    pub fn why_no_access(&self) -> String {
        match self {
            Self::Absent(why) => why.clone(),
            _ => format!("{} does not give access to it", self.name()),
        }
    }
}

pub(super) fn is_offline() -> bool {
    is_on(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
}

pub(super) fn cache() -> PathBuf {
    path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home().join("hub"))
}

fn home() -> PathBuf {
    let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| expanded("~/.cache"));
    path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

/// The first of the variables that is set decides.
fn is_on(names: &[&str]) -> bool {
    let value = names.iter().find_map(|name| variable(name));
    value.is_some_and(|value| matches!(&*value.to_uppercase(), "1" | "ON" | "YES" | "TRUE"))
}

fn path(name: &str) -> Option<PathBuf> {
    variable(name).as_deref().map(expanded)
}

fn expanded(path: &str) -> PathBuf {
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    shellexpand::full_with_context_no_errors(path, home, |name| env::var(name).ok()).into_owned().into()
}

fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
