//! `memspec github`.

use std::{env, fs, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::output::Destination;
use crate::{
    diff::{self, Places, Side},
    github::PullRequest,
    report::{self, Diff, Report, annotations, markdown},
    timing::{Timings, render},
};

/// In a GitHub workflow, publishes a report: annotations, the job summary and, with GITHUB_TOKEN, one comment
#[derive(Args)]
pub struct Github {
    /// Reports of `memspec check --format json`, one for each shard, and of `memspec bench --format json`
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    /// Show the change from this revision, even once it is blessed; a pull request's base stands for what it was merged into
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    #[command(flatten)]
    places: Places,
    /// Tells this comment from those of other memspec jobs
    #[arg(long, value_name = "ID", default_value = "memory")]
    comment_id: String,
}

impl Github {
    /// Only the reports decide the exit status. What cannot be published gets a notice.
    pub fn run(self) -> Result<bool> {
        let (checks, timings) = read(&self.reports)?;
        let mut sections = Vec::new();
        if !checks.is_empty() {
            sections.push(self.memory(&report::merge(checks)?)?);
        }
        for run in &timings {
            sections.push(self.time(run)?);
        }
        let text = Vec::from_iter(sections.iter().map(|section| &*section.text)).join("\n");
        if let Some(summary) = variable("GITHUB_STEP_SUMMARY") {
            let file = fs::OpenOptions::new().append(true).create(true).open(&summary);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {summary}"))?;
        }
        let is_news = sections.iter().any(|section| !section.holds || section.has_changed);
        if let Some(Err(error)) = pull_request().map(|request| request.comment(&self.comment_id, &text, is_news)) {
            notice(&format!("the comment is not up to date, so see the job summary: {error:#}"));
        }
        Ok(sections.iter().all(|section| section.holds))
    }

    fn memory(&self, report: &Report) -> Result<Section> {
        Destination::default().emit(|out| annotations::write(report, out))?;
        let (diff, caveat) = self.diff("the goldens", |base| diff::between(base, Side::of_report(report), None));
        Ok(Section {
            text: markdown::report_with(report, diff.as_ref(), &files_address()) + &noticed(caveat),
            holds: report.holds(),
            has_changed: diff.iter().chain(&report.golden).any(|diff| !diff.is_empty()),
        })
    }

    fn time(&self, run: &Timings) -> Result<Section> {
        Destination::default().emit(|out| render::annotate(run, out))?;
        let from =
            |base: Side| base.timings_of(run.target()).context("it has no baseline of this target")?.diff_to(run);
        let (diff, caveat) = self.diff("the baseline", from);
        Ok(Section {
            text: render::comment(run, diff.as_ref()) + &noticed(caveat.filter(|_| run.baseline.is_some())),
            holds: run.holds(),
            has_changed: diff.iter().chain(&run.baseline).any(|diff| !diff.is_empty()),
        })
    }

    /// The change from the base, and what was compared in its place if it cannot be read.
    fn diff(&self, fallback: &str, from: impl Fn(Side) -> Result<Diff>) -> (Option<Diff>, Option<String>) {
        let Some(base) = self.base.as_deref().filter(|base| !base.is_empty()) else { return (None, None) };
        let from = |base: &str| from(Side::of_revision(base, &self.places)?);
        let mut caveat = None;
        if let Some(parent) = merged_into(base) {
            match from(&parent) {
                Ok(diff) => return (Some(diff), None),
                Err(error) => {
                    caveat = Some(format!("comparing with {base} and not with the merge's first parent: {error:#}"))
                }
            }
        }
        match from(base) {
            Ok(diff) => (Some(diff), caveat),
            Err(error) => (None, Some(format!("comparing with {fallback} and not with the base: {error:#}"))),
        }
    }
}

/// A part of the comment.
struct Section {
    text: String,
    holds: bool,
    has_changed: bool,
}

/// Gives a caveat as a notice, and returns its paragraph for the comment.
fn noticed(caveat: Option<String>) -> String {
    caveat
        .inspect(|caveat| notice(caveat))
        .map(|caveat| format!("\n{}\n", markdown::code(&caveat, 400)))
        .unwrap_or_default()
}

fn read(files: &[PathBuf]) -> Result<(Vec<Report>, Vec<Timings>)> {
    let (mut checks, mut timings) = (Vec::new(), Vec::new());
    for file in files {
        let context = || format!("cannot read {}", file.display());
        let bytes = std::fs::read(file).with_context(context)?;
        match Timings::is_report(&bytes) {
            true => timings.push(Timings::parse(&bytes).with_context(context)?),
            false => checks.push(Report::parse(&bytes).with_context(context)?),
        }
    }
    Ok((checks, timings))
}

/// Any revision but the base of the pull request is taken as it is given.
fn merged_into(base: &str) -> Option<String> {
    let Some(event) = event() else { return diff::merged_into(base, None) };
    let request = event.get("pull_request")?;
    let is_its_base = request["base"]["sha"].as_str().is_none_or(|sha| sha == base);
    is_its_base.then(|| diff::merged_into(base, request["head"]["sha"].as_str()))?
}

fn event() -> Option<serde_json::Value> {
    serde_json::from_slice(&fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()
}

fn pull_request() -> Option<PullRequest> {
    Some(PullRequest {
        api: variable("GITHUB_API_URL")?,
        repository: variable("GITHUB_REPOSITORY")?,
        number: event()?["pull_request"]["number"].as_u64()?,
        token: variable("GITHUB_TOKEN")?,
    })
}

/// Where GitHub shows the files of the commit that a workflow runs on. It is empty outside a workflow.
pub(super) fn files_address() -> String {
    let server = variable("GITHUB_SERVER_URL").unwrap_or("https://github.com".into());
    let commit = variable("GITHUB_REPOSITORY").zip(variable("GITHUB_SHA"));
    commit.map(|(repository, commit)| format!("{server}/{repository}/blob/{commit}/")).unwrap_or_default()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn notice(text: &str) {
    let _ = Destination::default().emit(|out| writeln!(out, "::notice title=memspec::{}", annotations::data(text)));
}
