//! A case's memory report, and the file that holds those of one case file: JSON with a line for each step.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use crate::{
    fact::{Fact, Figures, Peak, Refusal, Role},
    level::Level,
    report::{CaseReport, Ending, Holders, Row, StepReport, When},
    stored::require_version,
};

pub const SUFFIX: &str = ".golden";
const VERSION: u32 = 1;
/// The target of a file that names none.
pub(super) const DEFAULT_TARGET: &str = "reference";

/// What is blessed of a case. It has no lines, paths, times or addresses, so only a change in memory changes it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub name: String,
    /// Those that are not 0.
    pub peaks: Figures,
    pub steps: Vec<MemoryStep>,
    /// Why the figures are approximate. It is not compared. A file says only whether they are, as a cause may name lines.
    #[serde(default, deserialize_with = "unnamed_cause")]
    pub approximate: Option<String>,
}

fn unnamed_cause<'de, D: Deserializer<'de>>(flag: D) -> Result<Option<String>, D::Error> {
    Ok(bool::deserialize(flag)?.then(|| "the golden does not record why".into()))
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct MemoryStep {
    pub step: String,
    /// A trace or a script has these four and peaks of its own, except in the goldens of memspec 0.1.0.
    pub fits: Option<bool>,
    pub ooms: Option<u64>,
    #[serde(default)]
    pub trains: bool,
    /// memspec 0.2.0 did not record it.
    pub steps_taken: Option<u64>,
    #[serde(default)]
    pub rows: Vec<Row>,
    #[serde(default)]
    pub conditions: BTreeMap<String, String>,
    /// They explain a change, and are not themselves compared: a function may be renamed.
    #[serde(default)]
    pub holders: Vec<Option<Holders>>,
    #[serde(flatten)]
    pub figures: Figures,
}

impl MemoryStep {
    fn of(step: &StepReport) -> Self {
        let (fits, ooms) = step.ending.map(|Ending { fits, ooms, .. }| (fits, ooms)).unzip();
        let trains = step.ending.is_some_and(|ending| ending.trains);
        let mut own = Self {
            step: step.title(),
            fits,
            ooms,
            trains,
            steps_taken: step.ending.and_then(|ending| ending.steps_taken),
            rows: step.rows.clone(),
            conditions: step.conditions.clone(),
            holders: step.holders.clone(),
            figures: step.figures.clone(),
        };
        if fits.is_none() {
            own.drop_peaks();
        }
        own
    }

    pub(super) fn is_script(&self) -> bool {
        self.step == "script"
    }

    pub(super) fn is_run_only_by_check(&self) -> bool {
        self.is_script() || self.step.split(' ').next() == Some("checkpoint")
    }

    pub(super) fn drop_peaks(&mut self) {
        self.figures.retain(|fact, _| fact.role() != Role::Highest);
    }

    /// A step of a tensor program that is refused for lack of memory counts as a caught error.
    pub(super) fn ending(&self) -> Option<Ending> {
        let is_refused = || self.step.ends_with(&format!(": {}", Refusal::OutOfMemory));
        match self.fits {
            Some(fits) => {
                Some(Ending { fits, ooms: self.ooms.unwrap_or(0), trains: self.trains, steps_taken: self.steps_taken })
            }
            None => is_refused().then_some(Ending { ooms: 1, ..Ending::PLAIN }),
        }
    }

    /// Its rows, or the one that its own figures make.
    pub(super) fn all_rows(&self) -> Vec<Row> {
        let peak = |fact| self.figures.get(&fact).copied().unwrap_or(0);
        let only = Row::only(peak(Fact::PeakAllocated), peak(Fact::PeakReserved), self.ooms.unwrap_or(0));
        if self.rows.is_empty() { vec![only] } else { self.rows.clone() }
    }

    pub(super) fn running(&self) -> Figures {
        Fact::with_roles(&[Role::Running]).map(|fact| (fact, self.figures[&fact])).collect()
    }
}

impl Memory {
    pub fn of(case: &CaseReport) -> Self {
        let steps = case.listed_steps().map(|(_, step)| MemoryStep::of(step)).collect();
        let peaks =
            Fact::PEAKS.iter().map(|&Peak { fact, .. }| (fact, case.highest(fact))).filter(|&(_, bytes)| bytes > 0);
        Self { name: case.name.clone(), peaks: peaks.collect(), steps, approximate: case.approximate.clone() }
            .carried_on()
    }

    /// Takes out the figures that the case's target was asked for and never gave, and names those that were not 0.
    pub(super) fn forget_unreported(&mut self, case: &CaseReport) -> BTreeSet<Fact> {
        let titles: HashSet<_> = case.steps.iter().flat_map(|step| [step.title(), step.label.clone()]).collect();
        let reported: BTreeSet<_> = case.steps.iter().flat_map(|step| step.figures.keys()).collect();
        let steps = self.steps.iter_mut().filter(|step| titles.contains(&step.step)).map(|step| &mut step.figures);
        let mut unreported = BTreeSet::new();
        for figures in steps.chain([&mut self.peaks]) {
            let gaps = figures.extract_if(.., |fact, _| !reported.contains(fact));
            unreported.extend(gaps.filter(|&(_, figure)| figure > 0).map(|(fact, _)| fact));
        }
        *self = std::mem::take(self).carried_on();
        unreported
    }

    /// What is left of it at a level. A refusal may be the target's own choice there, and the case holds those that are not.
    pub(super) fn at(mut self, level: Level) -> Self {
        if level.is_exact() {
            return self;
        }
        self.peaks.retain(|&fact, _| level.holds(fact));
        for step in self.steps.iter_mut().filter(|step| !matches!(&*step.step, "script" | "replay")) {
            step.figures.retain(|&fact, _| level.holds(fact));
            let mut labels = [Refusal::Invalid, Refusal::OutOfMemory].into_iter();
            let label = labels.find_map(|refusal| step.step.strip_suffix(&format!(": {refusal}")));
            step.step.truncate(label.unwrap_or(&step.step).len());
        }
        self.carried_on()
    }

    pub fn carried_on(mut self) -> Self {
        let mut running = Vec::from_iter(Fact::with_roles(&[Role::Running]).map(|fact| (fact, 0)));
        for step in &mut self.steps {
            // What a script happens to hold as it exits says nothing of what it needs. Older goldens have it.
            if step.is_script() {
                step.figures.retain(|fact, _| fact.role() != Role::Running);
            }
            for (fact, bytes) in &mut running {
                *bytes = *step.figures.entry(*fact).or_insert(*bytes);
            }
        }
        self
    }
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Memory>> {
    #[derive(Deserialize)]
    struct File<Case> {
        version: u32,
        cases: Vec<Case>,
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let File::<serde::de::IgnoredAny> { version, .. } = serde_json::from_str(&text)?;
    require_version(version, VERSION)?;
    Ok(serde_json::from_str::<File<Memory>>(&text)?.cases.into_iter().map(Memory::carried_on).collect())
}

/// Whether memspec wrote the file, though it may since have been damaged or be of a later version. Other tools, such as
/// Go's tests, give their files the same suffix.
pub fn is_golden(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let has_line = |start, part| text.lines().any(|line| line.starts_with(start) && line.contains(part));
    (has_line("{\"version\": ", "\"cases\": [") && has_line("  {\"name\": ", "\"peaks\": {"))
        || parse(bytes).is_ok_and(|cases| !cases.is_empty())
}

/// The target that blessed a file, unless the file is damaged.
pub(super) fn blessed_by(bytes: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct File {
        target: Option<String>,
    }
    let File { target } = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).ok()?;
    Some(target.unwrap_or(DEFAULT_TARGET.into()))
}

pub fn render<'a>(target: &str, memories: impl Iterator<Item = &'a Memory>) -> String {
    let target = if target == DEFAULT_TARGET { String::new() } else { format!(" \"target\": {},", quoted(target)) };
    let cases: Vec<_> = memories.map(render_case).collect();
    format!("{{\"version\": {VERSION},{target} \"cases\": [\n{}\n]}}\n", cases.join(",\n"))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A line for each.
fn render_rows(rows: &[Row]) -> String {
    let line = |Row { ranks, device, fits, ooms, peak_allocated, peak_reserved }: &Row| {
        let (ranks, fits) = (quoted(ranks), serde_json::json!(fits));
        let peaks = format!(r#""peak_allocated": {peak_allocated}, "peak_reserved": {peak_reserved}"#);
        format!(r#"      {{"ranks": {ranks}, "device": {device}, "fits": {fits}, "ooms": {ooms}, {peaks}}}"#)
    };
    let lines: Vec<_> = rows.iter().map(line).collect();
    if lines.is_empty() { String::new() } else { format!(", \"rows\": [\n{}\n    ]", lines.join(",\n")) }
}

/// A line for each function.
fn render_holders(Holders { when, operations, bytes, .. }: &Holders) -> String {
    let kinds = bytes.iter().map(|(kind, functions)| {
        let functions = functions.iter().map(|(function, operations)| {
            let operations: Vec<_> =
                operations.iter().map(|(name, bytes)| format!("{}: {bytes}", quoted(name))).collect();
            format!("\n        {}: {{{}}}", quoted(function), operations.join(", "))
        });
        format!("\n      \"{kind}\": {{{}}}", functions.collect::<Vec<_>>().join(","))
    });
    let when = when.as_ref().map_or("null".into(), |When { phase, function }| {
        format!("{{\"phase\": {}, \"function\": {}}}", quoted(phase), quoted(function))
    });
    let operations = operations.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let kinds = kinds.collect::<Vec<_>>().join(",");
    format!("{{\"when\": {when}, \"bytes\": {{{kinds}\n    }}, \"operations\": [{operations}]}}")
}

fn render_case(memory: &Memory) -> String {
    let member = |(fact, bytes): (&Fact, &u64)| format!("\"{fact}\": {bytes}");
    let mut previous = None;
    let steps = memory.steps.iter().map(
        |MemoryStep { step, fits, ooms, trains, steps_taken, rows, conditions, holders, figures }| {
            let before = previous.replace(figures);
            let is_news = |&(fact, bytes): &(&Fact, &u64)| {
                fact.role() != Role::Running || *bytes != before.map_or(0, |before| before[fact])
            };
            let members: String =
                figures.iter().filter(is_news).map(|figure| format!(", {}", member(figure))).collect();
            let ending =
                fits.zip(*ooms).map(|(fits, ooms)| format!(", \"fits\": {fits}, \"ooms\": {ooms}")).unwrap_or_default();
            let rows = render_rows(rows);
            let trains = if *trains { ", \"trains\": true" } else { "" };
            let taken = steps_taken.map(|steps| format!(", \"steps_taken\": {steps}")).unwrap_or_default();
            let conditions: Vec<_> =
                conditions.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))).collect();
            let conditions = if conditions.is_empty() {
                String::new()
            } else {
                format!(", \"conditions\": {{{}}}", conditions.join(", "))
            };
            let each = holders.iter().map(|row| row.as_ref().map_or("null".into(), render_holders));
            let holders = if holders.is_empty() {
                String::new()
            } else {
                format!(", \"holders\": [{}]", Vec::from_iter(each).join(", "))
            };
            format!("    {{\"step\": {}{ending}{trains}{taken}{members}{conditions}{rows}{holders}}}", quoted(step))
        },
    );
    let (steps, peaks): (Vec<_>, Vec<_>) = (steps.collect(), memory.peaks.iter().map(member).collect());
    let approximate = if memory.approximate.is_some() { " \"approximate\": true," } else { "" };
    format!(
        "  {{\"name\": {},{approximate} \"peaks\": {{{}}}, \"steps\": [\n{}\n  ]}}",
        quoted(&memory.name),
        peaks.join(", "),
        steps.join(",\n")
    )
}
