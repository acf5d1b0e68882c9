//! A script's run: its verdict, its ranks side by side, its memory over time, and what holds the peak.

use maud::{Markup, html};

use super::{bars, map, stack};
use crate::{
    report::{Breakdown, Overview},
    words::printable,
};

pub fn page(overview: &Overview, command: &str) -> String {
    let body = html! {
        h1 { (verdict(overview)) }
        p .command { code { (printable(command)) } }
        (details(overview))
    };
    super::page(&format!("memspec: {} {}", overview.verdict, overview.setting), body)
}

pub(super) fn section(overview: &Overview) -> Markup {
    html! { section { h3 { (verdict(overview)) } (details(overview)) } }
}

fn verdict(Overview { verdict, outcome, setting, .. }: &Overview) -> Markup {
    html! { span class={ "verdict " (outcome) } { (printable(verdict)) } " " (printable(setting)) }
}

fn details(overview: &Overview) -> Markup {
    html! {
        p .note { "Every figure of the GPU's memory is simulated. No real card ran this script." }
        @if let Some(reason) = &overview.reason { p .problem { (printable(reason)) } }
        @match (&overview.cards, &overview.gauge) {
            (Some(cards), _) => figure .cards {
                figcaption { "The peaks of each rank and card" (bars::legend(cards.rows.iter().flat_map(|row| &row.bar))) }
                (bars::table(cards))
            },
            (None, Some(gauge)) => (bars::gauge(gauge)),
            (None, None) => {}
        }
        (stack::draw(&overview.timelines))
        @if let Some(worst) = &overview.worst { h2 .moment { "The worst is " (printable(worst)) } }
        (bars::table(&overview.figures))
        @if let Some(moment) = &overview.breakdown { (breakdown(moment, html! {})) }
    }
}

/// `figures` come first under the title.
pub fn breakdown(Breakdown { title, parts, splits, mosaic }: &Breakdown, figures: Markup) -> Markup {
    let (moment, request) = title.split_once(": ").unwrap_or((title, ""));
    html! {
        h2 .moment { (printable(moment)) }
        @if !request.is_empty() { p .note { (printable(request)) } }
        (figures)
        @for split in splits { (bars::table(split)) }
        @if let Some(mosaic) = mosaic { (map::by_kind(mosaic)) }
        (bars::table(&parts.clone().titled("Reserved bytes")))
    }
}
