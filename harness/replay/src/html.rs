//! A replay as a page: the timeline, and the memory at the peak or at the error.

use maud::{Markup, html};
use memspec_core::report::{
    Table,
    html::{bars, map, overview, page, stack},
};

use super::{DeviceReplay, Explanation, Pinned, Replay};

const MAX_SITES: usize = 50;

pub fn draw(replay: &Replay) -> String {
    let body = html! {
        h1 { "memspec replay" }
        p { (replay.headline()) }
        @for device in &replay.devices { (section(device)) }
        @if let Some(pinned) = &replay.pinned { (pinned_section(pinned)) }
    };
    page("memspec replay", body)
}

fn section(device: &DeviceReplay) -> Markup {
    let badge = match device.fits {
        Some(true) => "passed",
        Some(false) => "failed",
        None => "unsupported",
    };
    html! {
        h2 { "Device " (device.device) " " span class={ "badge " (badge) } { (device.verdict()) } }
        (bars::table(&Table::of_labels(device.summary())))
        (moment(&device.explanation))
        @if let Some(explanation) = &device.reserved_peak { (moment(explanation)) }
    }
}

fn pinned_section(pinned: &Pinned) -> Markup {
    html! {
        h2 { (pinned.title()) }
        div .scroll { table {
            thead { tr { th { "bytes" } th {} th .text { "use" } th .text { "call site" } } }
            tbody {
                @for [bytes, size, purpose, site] in pinned.rows(MAX_SITES) {
                    tr { td { (bytes) } td { (size) } td .text { (purpose) } td .text { code { (site) } } }
                }
            }
        } }
    }
}

fn moment(explanation: &Explanation) -> Markup {
    let breakdown = explanation.breakdown_with(MAX_SITES);
    let figures = html! {
        (stack::draw(explanation.history.as_slice()))
        div .figures {
            @if breakdown.mosaic.is_none() { (map::draw("Segments at that moment", &explanation.segments)) }
        }
    };
    overview::breakdown(&breakdown, figures)
}
