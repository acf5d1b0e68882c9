//! What a script did with made-up values.

use std::collections::BTreeMap;

use serde::Deserialize;

/// As the probe's `steering` reports it. A site is a file and a line.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Steering {
    /// By site, the most bytes that were requested between a use there and the next use.
    pub uses: BTreeMap<String, u64>,
    /// By site, a name for it that outlasts a move of its line.
    pub anchors: BTreeMap<String, String>,
    pub last_use: Option<String>,
    /// The one that ran most recently comes last.
    pub tests: Vec<Test>,
    /// Whether the script failed, if it did, by its own choice.
    pub is_deliberate: bool,
    /// All the bytes that it requested, which tell how far it got.
    pub reach: u64,
    /// The most host memory that it took.
    pub resident: u64,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Test {
    /// Names the instruction.
    pub key: String,
    pub site: String,
    /// Whether it is in no installed library.
    pub is_users: bool,
    /// The distinct ones, in the order in which they first came.
    pub outcomes: Vec<bool>,
    pub last: bool,
}

impl Steering {
    /// Takes in another rank's. The latest use and test stay its own, if it has any.
    pub fn absorb(&mut self, other: &Self) {
        for (site, &bytes) in &other.uses {
            self.uses.entry(site.clone()).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
        }
        for test in other.tests.iter().rev() {
            match self.tests.iter_mut().find(|own| own.key == test.key) {
                Some(own) if own.outcomes.len() == 1 => {
                    own.outcomes.extend(test.outcomes.iter().find(|&&it| it != own.last))
                }
                Some(_) => {}
                None => self.tests.insert(0, test.clone()),
            }
        }
        self.anchors.extend(other.anchors.clone());
        self.last_use = self.last_use.take().or(other.last_use.clone());
        (self.reach, self.resident) = (self.reach + other.reach, self.resident + other.resident);
    }
}
