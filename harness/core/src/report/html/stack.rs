//! Live bytes over time, stacked by kind. The shapes stretch with the page, and the labels are HTML, so that they do not.

use std::{collections::BTreeSet, fmt::Write};

use maud::{Markup, html};

use super::{
    bars::{keys, percent},
    plot::round_up,
};
use crate::{
    report::{Kind, Timeline},
    units::human,
    words::printable,
};

const HEIGHT: u64 = 500;
/// A limit that is over this many times what was reserved would flatten the plot, and is only named.
const FARTHEST: u64 = 3;
/// More steps than this are ticks, as lines would hide the plot.
const MAX_LINES: usize = 24;

/// Side by side, and to one scale.
pub fn draw(timelines: &[Timeline]) -> Markup {
    let Some(taken) = timelines.iter().map(Timeline::highest).max() else { return html! {} };
    let limits = timelines.iter().flat_map(|timeline| &timeline.limits).map(|&(_, bytes)| bytes);
    let top = round_up(limits.filter(|&bytes| bytes / FARTHEST <= taken).fold(taken, u64::max));
    let kinds: BTreeSet<Kind> = timelines.iter().flat_map(|timeline| timeline.live.keys().copied()).collect();
    let stepped = timelines.iter().any(|timeline| !timeline.steps.is_empty()).then_some("stepped");
    html! {
        figure .history {
            figcaption { "Memory over time" (keys(kinds.into_iter().map(Into::into).chain(["cached"]).chain(stepped))) }
            div .stacks .several[timelines.len() > 1] { @for timeline in timelines { (one(timeline, top)) } }
            p .note {
                "Time runs from left to right, and is counted in allocations and frees."
                @if timelines.iter().any(|timeline| timeline.starts_late) { " The start of the run was not kept." }
            }
        }
    }
}

fn one(timeline: &Timeline, top: u64) -> Markup {
    let Timeline { place, live, reserved, steps, peak, refused, limits, .. } = timeline;
    let length = reserved.len();
    let mut sums = vec![0_u64; length];
    let mut layers = Vec::new();
    for (kind, bytes) in live {
        sums.iter_mut().zip(bytes).for_each(|(sum, &bytes)| *sum = sum.saturating_add(bytes));
        layers.push((kind, bytes.iter().copied().max().unwrap_or(0), outline(&sums, top)));
    }
    let most = sums.get(*peak).filter(|_| refused.is_none());
    let reach = if steps.len() > MAX_LINES { HEIGHT / 25 } else { HEIGHT };
    let ends: BTreeSet<_> = steps.iter().collect();
    let ends: String = ends.into_iter().map(|end| format!("M{end}.5 {HEIGHT}v-{reach}")).collect();
    let (near, far): (Vec<_>, Vec<_>) = limits.iter().partition(|&&(_, bytes)| bytes <= top);
    let named = |(name, bytes): &(String, u64)| format!("{} {}", printable(name), human(*bytes));
    let level = |bytes| format!("bottom:{}", percent(bytes, top));
    html! {
        div .stack {
            div .above {
                strong { (printable(place.as_deref().unwrap_or_default())) }
                @if let Some(size) = refused { span .refusal { "no room for " (human(*size)) " more" } }
                @if let Some(&most) = most { span { "● peak, " (human(most)) " live" } }
                @for limit in far { span { "↑ " (named(limit)) ", far above" } }
            }
            div .area {
                @for bytes in [0, top / 2, top] { div .tick style=(level(bytes)) { span { (human(bytes)) } } }
                svg viewBox={ "0 0 " (length) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label="Memory over time, by kind" {
                    path .cached d=(outline(reserved, top)) { title { "reserved, at most " (human(reserved.iter().copied().max().unwrap_or(0))) } }
                    // Each reaches down to the axis, and those below it are painted over it.
                    @for (kind, most, outline) in layers.iter().rev() {
                        path class=(kind) d=(outline) { title { (kind) ", at most " (human(*most)) } }
                    }
                    path .stepped d=(ends) {}
                }
                @for limit @ (_, bytes) in near {
                    // Of two lines that are close, the lower has its label beneath it.
                    @let is_under = limits.iter().any(|(_, other)| (1..top / 8).contains(&other.saturating_sub(*bytes)));
                    div .limit .under[is_under] style=(level(*bytes)) { span { (named(limit)) } }
                }
                @if let Some((size, &last)) = refused.zip(sums.last()) {
                    div .refused style={ (level(last)) ";height:" (percent(size, top)) } {}
                }
                @if let Some(&most) = most {
                    div .peak style={ (level(most)) ";left:" (percent(2 * *peak as u64 + 1, 2 * length as u64)) } {}
                }
            }
        }
    }
}

impl Timeline {
    fn highest(&self) -> u64 {
        let last = self.live.values().filter_map(|bytes| bytes.last().copied());
        self.reserved.iter().copied().fold(last.chain(self.refused).fold(0, u64::saturating_add), u64::max)
    }
}

/// A staircase with a unit of width for each figure. Those that are drawn at one height make one stair.
fn outline(bytes: &[u64], top: u64) -> String {
    let y = |bytes: u64| HEIGHT.saturating_sub((HEIGHT as f64 * bytes as f64 / top as f64).round() as u64);
    let mut path = format!("M0 {HEIGHT}");
    for stair in bytes.chunk_by(|&one, &next| y(one) == y(next)) {
        let _ = write!(path, "V{}h{}", y(stair[0]), stair.len());
    }
    format!("{path}V{HEIGHT}")
}
