//! A replay as a page.

use memspec_core::report::{Column::*, Entry, Table, html::overview::page_of_devices};

use super::{Pinned, Replay};

const MAX_SITES: usize = 50;

pub fn draw(replay: &Replay) -> String {
    let devices = Vec::from_iter(replay.devices.iter().map(|device| device.overview(MAX_SITES)));
    page_of_devices("memspec replay", &replay.headline(), &devices, &Vec::from_iter(replay.pinned.iter().map(table)))
}

fn table(pinned: &Pinned) -> Table {
    let rows = pinned.rows(MAX_SITES).into_iter().map(|cells| Entry::new(cells, None));
    Table::new(&[("bytes", Detail), ("", Figure), ("use", Prose), ("call site", Source)], rows).titled(&pinned.title())
}
