//! Bytes over time, as a staircase in SVG.

use maud::{Markup, html};

use crate::units::{grouped, human};

const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 150.0;
/// A longer series is thinned to this many points, each the highest of those it stands for.
const MAX_POINTS: usize = 400;

/// Each series is named, and styled, as `reserved`, `allocated` or `host`. All have one length, counted in `unit`s.
pub fn draw(caption: &str, unit: &str, series: &[(&str, Vec<u64>)]) -> Markup {
    let Some(&highest) = series.iter().flat_map(|(_, values)| values).max() else { return html! {} };
    let length = series[0].1.len();
    let top = round_up(highest);
    let y = |bytes: u64| HEIGHT * (1.0 - bytes as f64 / top as f64);
    let label_every = length.div_ceil(if length < 1000 { 10 } else { 4 });
    html! {
        figure .plot {
            figcaption { (caption) @for (name, _) in series { span class={ "key " (name) } { (name) } } }
            svg viewBox=(format!("-72 -10 {} {}", WIDTH + 84.0, HEIGHT + 32.0)) role="img" aria-label=(caption) {
                @for bytes in [0, top / 2, top] {
                    line .grid x1="0" x2=(WIDTH) y1=(y(bytes)) y2=(y(bytes)) {}
                    text x="-6" y=(y(bytes) + 4.0) text-anchor="end" { (human(bytes)) }
                }
                text x="-6" y=(HEIGHT + 17.0) text-anchor="end" { (unit) }
                @for index in (0..length).step_by(label_every) {
                    @let x = WIDTH * (index as f64 + 0.5) / length as f64;
                    text x=(format!("{x:.1}")) y=(HEIGHT + 17.0) text-anchor="middle" { (grouped(index as u64 + 1)) }
                }
                @for (name, values) in series {
                    path class=(name) d=(staircase(values, y)) {
                        title { (name) ", at most " (grouped(values.iter().copied().max().unwrap_or(0))) " bytes" }
                    }
                }
            }
        }
    }
}

/// The top of an axis is a round number of halves of a power of two, so that the labels are short.
pub(super) fn round_up(highest: u64) -> u64 {
    let half = (highest.max(4).ilog2() - 1).min(60);
    highest.div_ceil(1 << half).max(1).saturating_mul(1 << half)
}

fn staircase(values: &[u64], y: impl Fn(u64) -> f64) -> String {
    let mut drawn = 0;
    let stairs = values.chunks(values.len().div_ceil(MAX_POINTS)).map(|chunk| {
        drawn += chunk.len();
        format!("V{:.1}H{:.1}", y(chunk.iter().copied().max().unwrap_or(0)), WIDTH * drawn as f64 / values.len() as f64)
    });
    format!("M0 {HEIGHT}{}V{HEIGHT}", stairs.collect::<String>())
}
