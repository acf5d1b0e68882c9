//! The grammar of `PYTORCH_ALLOC_CONF`, with PyTorch's own leniencies: it drops whitespace anywhere, does not look at
//! the separators, and reads a number up to the first character that is not part of it.

use std::{iter::Peekable, str::FromStr, vec};

use super::settings::{INTERVALS, MIB, OWN_SEGMENT_FROM, Settings};
use crate::Release;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfError {
    #[error("unknown allocator setting `{0}`")]
    UnknownKey(String),
    /// PyTorch refuses the value.
    #[error("`{key}` {problem}")]
    BadValue { key: String, problem: String },
    #[error("`{0}` changes device memory in a way that is not modelled")]
    NotModelled(String),
}

impl Settings {
    /// The keys that PyTorch accepts.
    pub const KEYS: &[&str] = &[
        "large_segment_size_mb",
        "max_split_size_mb",
        "max_non_split_rounding_mb",
        "roundup_power2_divisions",
        "garbage_collection_threshold",
        "per_process_memory_fraction",
        "expandable_segments",
        "expandable_segments_reserve",
        "expandable_segments_reserve_by_class",
        "backend",
        "throw_on_cudamalloc_oom",
        "release_lock_on_cudamalloc",
        "release_lock_on_hipmalloc",
        "graph_capture_record_stream_reuse",
        "pinned_use_cuda_host_register",
        "pinned_use_hip_host_register",
        "pinned_use_background_threads",
        "pinned_free_catch_all",
        "pinned_num_register_threads",
        "pinned_reserve_segment_size_mb",
        "pinned_max_round_threshold_mb",
        "pinned_max_cached_size_mb",
    ];

    /// Reads the text as that release does, and takes on its rules.
    pub fn parse(text: &str, release: Release) -> Result<Self, ConfError> {
        let mut parser = Parser::new(text, release);
        let mut settings = Self { release, ties: release.ties(), ..Self::default() };
        let (mut splits, mut roundings) = (Vec::new(), Vec::new());
        while let Some(key) = parser.next_key() {
            match key.as_str() {
                _ if !Self::KEYS.contains(&key.as_str()) => return Err(ConfError::UnknownKey(key)),
                _ if release < first_with(&key) => return Err(parser.bad(&format!("is not in PyTorch {release}"))),
                "large_segment_size_mb" => settings.large_segment_size = parser.megabytes(OWN_SEGMENT_FROM + MIB)?,
                "max_split_size_mb" => splits.push(parser.megabytes(0)?),
                "max_non_split_rounding_mb" => roundings.push(parser.megabytes(0)?),
                "roundup_power2_divisions" => {
                    parser.divisions(&mut settings.divisions)?;
                    settings.divides = settings.divisions.iter().any(|&count| count > 1);
                }
                "garbage_collection_threshold" => {
                    let share = parser.float()?;
                    parser.require(share > 0.0 && share < 1.0, "must lie strictly between 0 and 1")?;
                    settings.garbage_collection_threshold = Some(share);
                }
                "per_process_memory_fraction" => {
                    settings.memory_fraction = parser.float()?;
                    parser.require((0.0..=1.0).contains(&settings.memory_fraction), "must lie between 0 and 1")?;
                }
                "expandable_segments" => settings.expandable_segments = parser.flag()?,
                "pinned_max_round_threshold_mb" => settings.pinned.rounded = parser.megabytes(0)?,
                "pinned_max_cached_size_mb" => settings.pinned.cached = parser.megabytes(0)?,
                _ => parser.unmodelled_value()?,
            }
        }
        // These two are held to the segment size wherever it stands in the text.
        let least = settings.large_segment_size + if release == Release::V2_8 { MIB } else { 0 };
        let last_of = |key: &str, sizes: Vec<u64>| match sizes.iter().all(|&size| size >= least) {
            true => Ok(sizes.last().copied()),
            false => Err(ConfError::BadValue { key: key.into(), problem: format!("must be at least {}", least / MIB) }),
        };
        settings.max_split_size = last_of("max_split_size_mb", splits)?.unwrap_or(u64::MAX);
        settings.max_non_split_rounding =
            last_of("max_non_split_rounding_mb", roundings)?.unwrap_or(settings.large_segment_size);
        Ok(settings)
    }
}

impl FromStr for Settings {
    type Err = ConfError;

    fn from_str(text: &str) -> Result<Self, ConfError> {
        Self::parse(text, Release::default())
    }
}

fn first_with(key: &str) -> Release {
    match key {
        "large_segment_size_mb"
        | "per_process_memory_fraction"
        | "graph_capture_record_stream_reuse"
        | "pinned_reserve_segment_size_mb" => Release::V2_11,
        "throw_on_cudamalloc_oom"
        | "pinned_free_catch_all"
        | "pinned_max_round_threshold_mb"
        | "pinned_max_cached_size_mb" => Release::V2_16,
        _ => Release::V2_8,
    }
}

struct Parser {
    tokens: Peekable<vec::IntoIter<String>>,
    /// The key whose value is being read.
    key: String,
    release: Release,
}

impl Parser {
    fn new(text: &str, release: Release) -> Self {
        let is_separator = |c: char| ",:[]".contains(c);
        let characters: Vec<_> = text.chars().filter(|c| !c.is_ascii_whitespace()).collect();
        let tokens = characters.chunk_by(|&a, &b| !is_separator(a) && !is_separator(b)).map(String::from_iter);
        Self { tokens: tokens.collect::<Vec<_>>().into_iter().peekable(), key: String::new(), release }
    }

    /// Steps over the separators on both sides of the next key.
    fn next_key(&mut self) -> Option<String> {
        if !self.key.is_empty() {
            self.tokens.next();
        }
        self.key = self.tokens.next()?;
        self.tokens.next();
        Some(self.key.clone())
    }

    /// Checks a setting that has no bearing on the figures, and refuses one that has.
    fn unmodelled_value(&mut self) -> Result<(), ConfError> {
        let not_modelled = |setting: &str| Err(ConfError::NotModelled(setting.into()));
        match self.key.clone().as_str() {
            "backend" => match self.token()?.as_str() {
                "cudaMallocAsync" => not_modelled("backend:cudaMallocAsync"),
                backend => self.require(backend == "native", "must be native or cudaMallocAsync"),
            },
            "throw_on_cudamalloc_oom" if self.flag()? => not_modelled("throw_on_cudamalloc_oom:True"),
            "throw_on_cudamalloc_oom" => Ok(()),
            key @ ("expandable_segments_reserve" | "expandable_segments_reserve_by_class") => not_modelled(key),
            "pinned_num_register_threads" => {
                let threads = self.integer()?;
                self.require(threads.is_power_of_two() && threads <= 128, "must be a power of two up to 128")
            }
            "pinned_reserve_segment_size_mb" => self.megabytes(MIB).map(drop),
            _ => self.flag().map(drop),
        }
    }

    /// One count for every size, or a list such as `[256:1,512:2,>:4]`, where each bound is in MiB.
    fn divisions(&mut self, divisions: &mut [u64; INTERVALS]) -> Result<(), ConfError> {
        if self.tokens.next_if_eq("[").is_none() {
            let count = self.integer()?;
            divisions.fill(count);
            return self.require(count.is_power_of_two(), "must be a power of two");
        }
        let mut last = None;
        while self.tokens.next_if_eq("]").is_none() {
            let bound = if self.tokens.next_if_eq(">").is_some() { None } else { Some(self.integer()?) };
            self.token()?;
            let count = self.integer()?;
            self.require(count == 0 || count.is_power_of_two(), "takes counts that are 0 or a power of two")?;
            if let Some(bound) = bound {
                self.require(bound.is_power_of_two(), "takes bounds that are powers of two")?;
                let interval = (bound.ilog2() as usize).min(INTERVALS - 1);
                // The first bound also covers everything below it.
                divisions[last.map_or(0, |_| interval)..=interval].fill(count);
                last = Some(interval);
            } else {
                // On its own, `>` starts at 2 MiB. In 2.8 it starts one interval lower, and so overwrites the last.
                divisions[last.unwrap_or(0) + usize::from(self.release > Release::V2_8)..].fill(count);
            }
            self.tokens.next_if(|token| token != "]");
        }
        Ok(())
    }

    fn token(&mut self) -> Result<String, ConfError> {
        self.tokens.next().ok_or_else(|| self.bad("ends too soon"))
    }

    fn flag(&mut self) -> Result<bool, ConfError> {
        let token = self.token()?;
        self.require(token == "True" || token == "False", "must be True or False, with a capital")?;
        Ok(token == "True")
    }

    /// As C's `strtoull` reads it: a negative number wraps around.
    fn integer(&mut self) -> Result<u64, ConfError> {
        let token = self.token()?;
        let unsigned = token.strip_prefix(['+', '-']).unwrap_or(&token);
        let digits = unsigned.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let value: u64 = digits.parse().map_err(|_| self.bad(&format!("needs an integer, not `{token}`")))?;
        Ok(if token.starts_with('-') { value.wrapping_neg() } else { value })
    }

    fn megabytes(&mut self, least: u64) -> Result<u64, ConfError> {
        let size = self.integer()?.min(u64::MAX / MIB) * MIB;
        self.require(size >= least, &format!("must be at least {}", least / MIB))?;
        Ok(size)
    }

    fn float(&mut self) -> Result<f64, ConfError> {
        let token = self.token()?;
        if token.to_ascii_lowercase().contains("0x") {
            return Err(ConfError::NotModelled(format!("{}:{token}", self.key)));
        }
        let longest_prefix = (1..=token.len().min(400)).rev().find_map(|end| token.get(..end)?.parse().ok());
        longest_prefix.ok_or_else(|| self.bad(&format!("needs a number, not `{token}`")))
    }

    fn require(&self, condition: bool, problem: &str) -> Result<(), ConfError> {
        if condition { Ok(()) } else { Err(self.bad(problem)) }
    }

    fn bad(&self, problem: &str) -> ConfError {
        ConfError::BadValue { key: self.key.clone(), problem: problem.into() }
    }
}
