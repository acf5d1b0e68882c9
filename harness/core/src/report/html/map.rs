//! The allocator's segments as bars, cut into their blocks.

use std::{cmp::Reverse, collections::BTreeSet};

use maud::{Markup, html};

use super::bars::{keys, percent};
use crate::{
    report::{Block, Mosaic, Segment, Tile, Use},
    units::{grouped, human},
    words::{counted, printable},
};

/// Only the largest segments are drawn.
const MAX_SEGMENTS: usize = 40;
/// Neighbouring blocks that are each under this share of their segment are drawn as one.
const FINEST: u64 = 300;

/// Each bar has the full width, since a segment of 2 MiB would vanish beside one of 2 GiB.
pub fn draw(caption: &str, segments: &[Segment]) -> Markup {
    let mut largest: Vec<_> = segments.iter().collect();
    largest.sort_by_key(|segment| Reverse(segment.size));
    let (shown, rest) = largest.split_at(largest.len().min(MAX_SEGMENTS));
    let occurs = |state: &Use| segments.iter().flat_map(|segment| &segment.blocks).any(|block| block.state == *state);
    let streams_differ = segments.iter().any(|segment| segment.stream != 0);
    html! {
        figure .map {
            figcaption {
                (caption)
                @for state in [Use::Allocated, Use::Awaiting, Use::Cached].into_iter().filter(occurs) {
                    span class={ "key " (state) } { (state) }
                }
            }
            div .segments {
                @for segment in shown {
                    span .size { (human(segment.size)) @if streams_differ { ", stream " (segment.stream) } }
                    @let finest = if segment.blocks.len() > 16 { segment.size / FINEST } else { 0 };
                    div .segment { @for run in segment.runs(finest) { (bar(run, segment.size)) } }
                }
            }
            @if !rest.is_empty() {
                (more(rest.len(), rest.iter().fold(0, |sum, segment| sum.saturating_add(segment.size))))
            }
        }
    }
}

/// The segments lie end to end, like words on lines.
pub fn by_kind(Mosaic { line, segments, rest: (count, bytes) }: &Mosaic) -> Markup {
    let class = |tile: &Tile| match (tile.state, tile.kind) {
        (Use::Allocated, Some(kind)) => kind.into(),
        (Use::Allocated, None) => "unsplit",
        (Use::Awaiting, _) => "awaiting",
        (Use::Cached, _) => "cached",
    };
    let classes: BTreeSet<_> = segments.iter().flatten().map(|tile| (tile.state, tile.kind, class(tile))).collect();
    let mut classes = Vec::from_iter(classes.into_iter().map(|(.., class)| class));
    classes.dedup();
    html! {
        figure .mosaic {
            figcaption { "Segments, the largest first, with " (human(*line)) " to a line" (keys(classes)) }
            div .tiles { @for tiles in segments {
                @let size = tiles.iter().fold(0_u64, |sum, tile| sum.saturating_add(tile.size));
                div style={ "width:" (percent(size, *line)) } { @for tile in tiles {
                    @let about = tile.about.as_ref().map(|about| format!(": {}", printable(about))).unwrap_or_default();
                    @let share = format!("flex-grow:{:.1}", 1000.0 * tile.size as f64 / size.max(1) as f64);
                    i class=(class(tile)) style=(share) title={ (class(tile)) ", " (human(tile.size)) (about) } {}
                } }
            } }
            @if *count > 0 { (more(*count, *bytes)) }
        }
    }
}

fn more(segments: usize, bytes: u64) -> Markup {
    html! { p .note { "… and " (human(bytes)) " in " (counted(segments, "more segment")) "." } }
}

fn bar(run: &[Block], segment_size: u64) -> Markup {
    let size = run.iter().fold(0_u64, |sum, block| sum.saturating_add(block.size));
    let state = run.iter().max_by_key(|block| block.size).map_or(Use::Cached, |block| block.state);
    let (holder, detail) = match run {
        [block] if block.state == Use::Cached => (None, "cached".into()),
        [block] => (
            block.holder.as_deref().map(printable),
            format!("{} for a request of {}", block.state, grouped(block.requested)),
        ),
        _ => (None, format!("in {}", counted(run.len(), "block"))),
    };
    let title = format!(
        "{}{} bytes {detail}",
        holder.as_ref().map(|name| format!("{name}: ")).unwrap_or_default(),
        grouped(size)
    );
    let share = size as f64 / segment_size as f64;
    html! {
        div class=(state) style=(format!("flex-grow:{:.2}", 1000.0 * share)) title=(title) {
            @if let Some(name) = holder.filter(|_| share > 0.08) { (name) }
        }
    }
}
