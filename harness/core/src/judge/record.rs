//! What of a case and its steps goes into the report.

use crate::{
    case::{Case, Step},
    fact::{Fact, Role, Value},
    report::{CaseReport, Ending, Outcome, StepReport},
    target::Answer,
    words::shortened,
};

pub(super) fn blank(case: &Case) -> CaseReport {
    let file = case.file.to_string_lossy().into_owned();
    CaseReport {
        name: case.name.clone(),
        key: file.clone(),
        file,
        line: case.line,
        about: case.about.clone(),
        outcome: Outcome::Passed,
        optional: case.optional,
        known: None,
        failures: Vec::new(),
        unsupported: None,
        approximate: None,
        complete: true,
        steps: Vec::with_capacity(case.steps.len()),
        peak_map: None,
    }
}

pub(super) fn record(Step { line, call, .. }: &Step, answer: &Answer) -> StepReport {
    let names = call.out.clone().unwrap_or_else(|| call.of.join(", "));
    let figures = |roles| Fact::with_roles(roles).filter_map(|fact| Some((fact, answer.facts.number(fact)?))).collect();
    StepReport {
        line: *line,
        label: format!("{} {}", call.operation.name(), shortened(&names, 80)).trim_end().into(),
        code: shortened(&call.to_string(), 2000).into(),
        error: answer.refusal.as_ref().map(|&(refusal, _)| refusal),
        figures: figures(&[Role::Size, Role::Running, Role::Highest]),
        measured: figures(&[Role::Measured]),
        rows: answer.rows.clone(),
        overview: answer.overview.clone(),
        ending: ending(answer),
        conditions: answer.conditions.clone(),
        holders: answer.holders.clone(),
    }
}

fn ending(answer: &Answer) -> Option<Ending> {
    let &Value::Flag(fits) = answer.facts.value(Fact::Fits)? else { return None };
    Some(Ending {
        fits,
        ooms: answer.facts.number(Fact::Ooms).unwrap_or(u64::from(!fits)),
        trains: answer.trains,
        steps_taken: answer.steps_taken.filter(|_| answer.trains),
    })
}
