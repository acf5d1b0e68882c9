//! A snapshot file, and the allocator settings that it was recorded under.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use memspec_core::{
    case::AllocConf,
    words::{printable, shortened},
};
use memspec_formats::snapshot::{self, Action, Cache, RecordedSettings, Snapshot};
use memspec_reference::allocator::Settings;

/// A smaller file is read before anyone could wonder.
const PROGRESS_FROM: u64 = 64 << 20;

pub struct Source {
    pub snapshot: Snapshot,
    pub conf: AllocConf,
    /// Why `conf` may not be what the run had.
    pub conf_doubt: Option<String>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let read = || -> Result<_> {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            if length < PROGRESS_FROM {
                return Ok(snapshot::read(file)?);
            }
            let style = ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}")?;
            Ok(snapshot::read(ProgressBar::new(length).with_style(style).wrap_read(file))?)
        };
        read().map(Self::new).with_context(|| format!("cannot read {}", printable(&path.to_string_lossy())))
    }

    pub fn new(snapshot: Snapshot) -> Self {
        let (text, conf_doubt) = match snapshot.settings.as_ref().map(full_text) {
            None => (String::new(), None),
            Some([full, values]) => match full.parse::<AllocConf>() {
                Ok(_) => (full, None),
                Err(why) => {
                    (values, Some(format!("the recorded settings are not all followed: {}", shortened(&why, 200))))
                }
            },
        };
        let mut conf =
            text.parse().unwrap_or_else(|_| AllocConf { text: String::new(), settings: Settings::default() });
        // The setting is ignored on some platforms and missing from old files, so the memory itself is believed.
        if let Some(expandable) = is_expandable(&snapshot).filter(|&seen| seen != conf.settings.expandable_segments()) {
            let setting = if expandable { "expandable_segments:True" } else { "expandable_segments:False" };
            conf = joined([&conf.text, setting]).parse().unwrap_or(conf);
        }
        Self { snapshot, conf, conf_doubt }
    }
}

/// The user's text with the values that it leaves out, and the values alone.
fn full_text(recorded: &RecordedSettings) -> [String; 2] {
    [recorded.text.as_str(), ""].map(|text| {
        let missing = recorded.values.iter().filter(|(key, _)| !text.contains(key));
        joined(std::iter::once(text.into()).chain(missing.map(|(key, value)| format!("{key}:{value}"))))
    })
}

pub fn joined(settings: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let settings = settings.into_iter().map(|setting| setting.as_ref().trim_matches([' ', ',']).to_owned());
    settings.filter(|setting| !setting.is_empty()).collect::<Vec<_>>().join(",")
}

/// `None` if there is no memory to tell by.
fn is_expandable(snapshot: &Snapshot) -> Option<bool> {
    // A private pool with an allocator of its own has fixed segments under either setting.
    let tells = |expandable: bool, cache: Cache| (expandable || cache.pool == 0).then_some(expandable);
    let in_events = snapshot.traces.iter().flatten().filter_map(|event| match event.action {
        Action::SegmentMap | Action::SegmentUnmap => Some(true),
        Action::SegmentAlloc | Action::SegmentFree => tells(false, event.cache),
        _ => None,
    });
    snapshot.segments.iter().filter_map(|segment| tells(segment.expandable, segment.cache)).chain(in_events).max()
}
