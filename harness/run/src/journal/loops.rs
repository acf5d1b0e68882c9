//! What the probe's `loops` found of the rounds that were skipped.

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Loops {
    pub doubts: Vec<Doubt>,
    /// Whether rounds were skipped, and those that ran differed in size.
    pub is_varied: bool,
    /// Whether a random draw was made in a round that could be skipped.
    pub has_draws: bool,
    /// The sites of the counts that could only be estimated after a skip. The low and the high trial bound them.
    pub estimated: Vec<String>,
    /// The most bytes that stood between two rounds, on all cards, and the most that one round took and gave back.
    pub standing: u64,
    pub passing: u64,
    /// The steps that were left out, as far as that is known.
    pub steps_skipped: u64,
    /// What a run with no skip would cost, unless it would never end.
    pub work: Option<u64>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Doubt {
    pub site: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    /// Some data was not read, and its longest sample was seen once. `standing` bytes are live between rounds.
    Tail {
        longest: u64,
        declared: Option<u64>,
        standing: u64,
    },
    Behind,
    /// A round could have come to take `more` bytes, had its size kept its first pace.
    Rising {
        more: u64,
    },
    Varying,
    Gathering,
    Unended,
    Unwatched,
}

/// Memory that grew with every step.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Growth {
    pub bytes: u64,
    pub per: String,
    pub site: String,
    /// The step or batch at which it was found.
    pub found_at: u64,
    /// What the loop needed by then.
    pub taken: u64,
    pub unmeasured: u64,
    /// Whether the run was ended in a loop of unknown length.
    pub is_endless: bool,
    /// Whether it was seen in no container, or grew unevenly, and so may stop unseen.
    pub is_doubtful: bool,
    /// What they could add besides, if it grows unevenly.
    pub leeway: u64,
}
