//! One answer from all the trials.

use std::{cmp::Reverse, collections::BTreeMap};

use memspec_core::units::human;
use serde::Serialize;

use super::{
    planner::{self, Way},
    trial::Trial,
};
use crate::Verdict;

const MAX_LINES: usize = 5;

pub struct Conclusion {
    pub verdict: Verdict,
    /// The first is the one that was shown.
    pub trials: Vec<Trial>,
    /// The place of the one whose figures are reported.
    pub reported: usize,
    /// What the trials leave open.
    pub assumptions: Vec<String>,
    pub summary: Trials,
}

/// How the script's memory went with its made-up values.
#[derive(Debug, Clone, Serialize)]
pub struct Trials {
    /// How often the script was run.
    pub count: usize,
    /// The least peaks of the fullest card, if the run fits and the trials differ. The device's figures are the greatest.
    pub least_allocated: Option<u64>,
    pub least_reserved: Option<u64>,
    /// The lines after whose made-up values the trials took different memory, the greatest difference first.
    pub lines: Vec<String>,
}

impl Trials {
    /// Why the figures are approximate, if they are.
    pub fn doubt(&self) -> Option<String> {
        let (least, lines) = (human(self.least_allocated?), self.lines.join(", "));
        Some(format!(
            "memory depends on made-up values at {lines}; these are the greatest figures, and the least peak allocated is {least}"
        ))
    }
}

impl Conclusion {
    pub(super) fn of(trials: Vec<Trial>) -> Self {
        let judged: Vec<_> = trials.iter().filter(|trial| trial.is_judged()).collect();
        let mut summary =
            Trials { count: trials.len(), least_allocated: None, least_reserved: None, lines: Vec::new() };
        let peaks = |trial: &Trial| {
            let each = trial.members().map(|(_, entry)| entry.figures().peaks());
            each.fold((0, 0), |most, peaks| (most.0.max(peaks.0), most.1.max(peaks.1)))
        };
        let by_card = |trial: &Trial| -> Vec<_> {
            let used = trial.members().flat_map(|(_, entry)| &entry.figures().cards).filter(|card| card.is_used());
            used.map(|card| (card.ordinal, card.stats.peak_allocated, card.stats.peak_reserved)).collect()
        };
        let first = &trials[0];
        let reach = first.steering().reach;
        // A failure is put down to the stand-ins only if others got past it.
        let is_overcome = first.has_failed && judged.iter().any(|trial| trial.steering().reach >= reach);
        let (verdict, reported) = if !(first.has_read() && (first.is_judged() || is_overcome)) {
            (first.verdict.clone(), 0)
        } else if let Some(reason) = doubt(&trials, &judged) {
            (Verdict::Unknown { reason, crashed: false }, 0)
        } else if judged[0].verdict == Verdict::DoesNotFit {
            (Verdict::DoesNotFit, trials.iter().position(Trial::is_judged).unwrap_or(0))
        } else {
            if judged.iter().any(|trial| by_card(trial) != by_card(judged[0])) {
                summary.least_allocated = judged.iter().map(|trial| peaks(trial).0).min();
                summary.least_reserved = judged.iter().map(|trial| peaks(trial).1).min();
                summary.lines = lines(&judged);
            }
            let places = (0..trials.len()).filter(|&place| trials[place].is_judged());
            (Verdict::Fits, places.min_by_key(|&place| Reverse(peaks(&trials[place]))).unwrap_or(0))
        };
        let assumptions = if verdict == Verdict::Fits { assumptions(&trials) } else { Vec::new() };
        Self { verdict, trials, reported, assumptions, summary }
    }
}

/// Why trials of which some were judged give no verdict, if they do not.
fn doubt(trials: &[Trial], judged: &[&Trial]) -> Option<String> {
    let with = |verdict: Verdict| judged.iter().find(|trial| trial.verdict == verdict);
    if let (Some(_), Some(too_large)) = (with(Verdict::Fits), with(Verdict::DoesNotFit)) {
        let mut lines = lines(judged);
        // What could not be allocated is in no count.
        if let Some(last) = &too_large.steering().last_use {
            lines.retain(|line| line != last);
            lines.insert(if differences(judged).is_empty() { 0 } else { lines.len() }, last.clone());
        }
        // A forced outcome is the likeliest cause.
        for test in too_large.steering().tests.iter().filter(|test| too_large.plan.flipped.contains(&test.key)) {
            lines.retain(|line| *line != test.site);
            lines.insert(0, test.site.clone());
        }
        let advice = lines.first().map(|line| advice(trials, line)).unwrap_or_default();
        return Some(format!("whether it fits depends on made-up values at {}{advice}", lines.join(", ")));
    }
    if let Some(trial) = trials.iter().find(|trial| trial.is_inconclusive()) {
        return Some(format!("with other made-up values, {}", reason(trial)));
    }
    for way in [Way::Low, Way::High] {
        let mut tried = trials.iter().filter(|trial| trial.plan.way == way);
        if !tried.clone().any(Trial::has_read) {
            let site = trials[0].steering().uses.keys().next()?;
            return Some(format!(
                "the script reads made-up values, as at {site}, and when it was run again to try others, with no \
                 permits, {}",
                tried.next().map_or("", reason)
            ));
        }
    }
    if let Some((_, test, _)) = planner::untried(trials).first() {
        let (count, site) = (trials.len(), &test.site);
        return Some(format!("{count} runs did not try every course of the test at {site}{}", advice(trials, site)));
    }
    let site = judged.iter().find(|trial| trial.plan.is_raised)?.exceeds(planner::high(trials)?)?;
    Some(format!("a size follows from a made-up number with no known bound, read by {site}{}", advice(trials, site)))
}

fn reason(trial: &Trial) -> &str {
    match &trial.verdict {
        Verdict::Unknown { reason, .. } => reason,
        _ => "it read none",
    }
}

fn advice(trials: &[Trial], site: &str) -> String {
    let is_test = trials.iter().flat_map(|trial| &trial.steering().tests).any(|test| test.site == site);
    let (value, other) = if is_test { ("true", " or =false") } else { ("NUMBER", "") };
    let anchor = trials.iter().find_map(|trial| trial.steering().anchors.get(site)).map_or(site, String::as_str);
    match shlex::try_quote(&format!("{anchor}={value}")) {
        Ok(quoted) if site.contains(':') => format!("; to declare it, add --assume {quoted}{other}"),
        _ => String::new(),
    }
}

/// By site, how much more some trial requested after it than another did.
fn differences<'a>(judged: &[&'a Trial]) -> BTreeMap<&'a String, u64> {
    let mut ranges = BTreeMap::new();
    for (site, &bytes) in judged.iter().flat_map(|trial| &trial.steering().uses) {
        let (least, most) = ranges.entry(site).or_insert((bytes, bytes));
        (*least, *most) = (bytes.min(*least), bytes.max(*most));
    }
    ranges.into_iter().map(|(site, (least, most))| (site, most - least)).filter(|(_, bytes)| *bytes > 0).collect()
}

/// Where the trials part. If they differ only in how often they did the same, any use may be the cause.
fn lines(judged: &[&Trial]) -> Vec<String> {
    let mut sites = differences(judged);
    if sites.is_empty() {
        sites.extend(judged.iter().flat_map(|trial| trial.steering().uses.keys()).map(|site| (site, 0)));
    }
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|&(_, bytes)| Reverse(bytes));
    sites.into_iter().take(MAX_LINES).map(|(site, _)| site.clone()).collect()
}

fn assumptions(trials: &[Trial]) -> Vec<String> {
    let is_passed = |key: &String| trials.iter().any(|trial| trial.is_judged() && trial.plan.forced.contains_key(key));
    let culprits = trials.iter().filter_map(|trial| Some((trial, trial.culprit()?)));
    let checks = culprits.filter(|(trial, test)| trial.plan.flipped.contains(&test.key) || is_passed(&test.key));
    let checks = checks.map(|(_, test)| format!("the check at {} passes", test.site));
    let ways = [(Way::Low, "low"), (Way::High, "high")].into_iter().filter_map(|(way, word)| {
        let mut tried = trials.iter().filter(|trial| trial.plan.way == way);
        let failed = tried.clone().next().filter(|_| !tried.any(Trial::is_judged))?;
        Some(format!("made-up values are never as {word} as those with which {}", reason(failed)))
    });
    checks.chain(ways).collect()
}
