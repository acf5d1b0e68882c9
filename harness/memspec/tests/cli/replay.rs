//! `memspec replay` and `memspec tune`. Expected figures are PyTorch's own counts, or arithmetic on the script.

use std::{collections::BTreeMap, fs, path::Path};

use memspec::{
    case::Device,
    replay::{self, Source},
};
use memspec_formats::snapshot::{self, Action, Cache, Event, Snapshot, StackId};
use memspec_reference::allocator::Ties;
use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::project::Project;

const MIB: u64 = 1 << 20;
/// Batches of 40, 50, 60 and 70 MiB, each freed after a block of 2 MiB is made and kept.
const BATCHES: &[u8] = include_bytes!("../../../../cases/workloads/growing_batches.pickle");

pub fn recorded(file: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(file)).unwrap()
}

fn runs() -> Vec<Value> {
    include_str!("../snapshots/runs.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn project(bytes: &[u8]) -> Project {
    let project = Project::new(&[]);
    project.write("run.pickle", bytes);
    project
}

/// Replays the batches after a change to what was read.
fn edited(edit: impl FnOnce(&mut Snapshot), device: &Device) -> replay::Replay {
    let mut snapshot = snapshot::read(BATCHES).unwrap();
    edit(&mut snapshot);
    replay::replay(&Source::new(snapshot), device, false)
}

/// A script of steps that each put a block of so many MiB into a variable, or with 0 clear it. Every block has a segment
/// of its own, and the cache is emptied at the end.
fn scripted(steps: &[(usize, u64)]) -> Source {
    let event = |action, (address, size)| Event {
        action,
        address,
        size,
        cache: Cache::default(),
        stack: StackId::default(),
        owner: Default::default(),
    };
    let frees = [Action::FreeRequested, Action::FreeCompleted];
    let (mut trace, mut variables, mut segments) = (Vec::new(), BTreeMap::new(), Vec::new());
    for (variable, mib) in steps.iter().copied().chain(steps.iter().map(|&(variable, _)| (variable, 0))) {
        trace.extend(variables.remove(&variable).into_iter().flat_map(|block| frees.map(|free| event(free, block))));
        if mib > 0 {
            let block = ((segments.len() as u64 + 1) << 32, mib * MIB);
            trace.extend([event(Action::SegmentAlloc, block), event(Action::Alloc, block)]);
            variables.insert(variable, block);
            segments.push(block);
        }
    }
    trace.extend(segments.into_iter().map(|segment| event(Action::SegmentFree, segment)));
    let mut snapshot = Snapshot::default();
    snapshot.traces.push(trace);
    Source::new(snapshot)
}

#[test]
fn a_recorded_run_is_reproduced() {
    for run in runs() {
        let (Some(file), counted) = (run["file"].as_str(), &run["counted"]) else { continue };
        let replay = project(&recorded(file)).json("replay run.pickle", i32::from(counted["fits"] == false));
        let device = &replay["devices"][0];
        assert_eq!(replay["alloc_conf"], run["alloc_conf"], "{file}");
        assert_eq!(device["placements"]["matched"], device["placements"]["total"], "{file}");
        // PyTorch's peaks and retries cover the part of a run that its trace has lost.
        let facts = ["fits", "allocated", "reserved", "peak_allocated", "peak_reserved", "retries"];
        for fact in &facts[..if file.contains("mid-run") { 3 } else { 6 }] {
            assert_eq!(device[fact], counted[fact], "{fact} of {file}");
        }
        let parts = ["live", "rounding", "awaiting", "stranded", "releasable", "other_streams"];
        let sum: u64 = parts.iter().map(|part| device["explanation"][part].as_u64().unwrap()).sum();
        assert_eq!(sum, device["explanation"]["reserved"], "{file}");
    }
}

#[test]
fn a_prediction_is_what_pytorch_did_under_those_settings() {
    let project = project(&recorded("default.pickle"));
    for run in runs().iter().filter(|run| run["options"] == "") {
        let options = format!("--alloc-conf={} --capacity {}", run["alloc_conf"].as_str().unwrap(), run["capacity"]);
        let replay = project.json(&format!("replay run.pickle {options}"), i32::from(run["counted"]["fits"] == false));
        for (fact, counted) in run["counted"].as_object().unwrap() {
            assert_eq!(&replay["devices"][0][fact], counted, "{fact} with {options}");
        }
    }
}

#[test]
fn a_recorded_error_gives_the_capacity_and_ends_what_is_known() {
    let project = project(&recorded("out-of-memory.pickle"));
    assert_eq!(project.json("replay run.pickle --alloc-conf=", 1)["devices"][0]["capacity"], 300 * MIB);
    assert!(project.run("replay run.pickle --capacity 1GiB", 0).out.contains("the trace ends at the recorded error"));
    crate::snapshot!("replay-text", project.run("replay run.pickle", 1).out);
}

#[test]
fn an_error_is_explained() {
    let replay = project(BATCHES).json("replay run.pickle --capacity 80MiB", 1);
    let explanation = &replay["devices"][0]["explanation"];
    assert_eq!(explanation["request"]["size"], 70 * MIB);
    let figures = ["live", "stranded", "largest_free_block", "reserved"].map(|part| explanation[part].clone());
    assert_eq!(figures, [6, 14, 14, 20].map(|mib| json!(mib * MIB)));
}

#[test]
fn the_tie_rule_is_found_and_can_be_overridden() {
    let project = project(&recorded("default.pickle"));
    assert_eq!(project.json("replay run.pickle", 0)["devices"][0]["ties"], "oldest");
    let device = &project.json("replay run.pickle --ties address", 0)["devices"][0];
    let first = &device["placements"]["first_misplaced"];
    assert!(first["replayed_address"].as_u64().unwrap() < first["recorded_address"].as_u64().unwrap());
    let predicted = project.run("replay run.pickle --ties address --capacity 1GiB", 0).out;
    assert!(predicted.contains("the addresses of new segments cannot be known"), "{predicted}");
}

#[test]
fn a_start_that_has_to_be_guessed_is_approximate() {
    let predicted = project(&recorded("mid-run.pickle")).run("replay run.pickle --alloc-conf=", 0).out;
    assert!(predicted.contains("from mid-run") && predicted.contains("packed anew"), "{predicted}");
}

#[test]
fn a_trace_can_start_at_any_event() {
    for file in ["default.pickle", "expandable-out-of-memory.pickle"] {
        let bytes = recorded(file);
        let end = |lost| {
            let mut snapshot = snapshot::read(bytes.as_slice()).unwrap();
            snapshot.traces[0].drain(..lost);
            let device = replay::replay(&Source::new(snapshot), &Device::default(), false).devices.remove(0);
            (device.stats.allocated, device.stats.reserved, device.fits)
        };
        let whole = end(0);
        (1..400).step_by(7).for_each(|lost| assert_eq!(end(lost), whole, "{file} without {lost} events"));
    }
}

#[test]
fn each_device_is_replayed() {
    let replay = edited(
        |snapshot| {
            let copies =
                snapshot.segments.clone().into_iter().map(|segment| snapshot::Segment { device: 2, ..segment });
            snapshot.segments.extend(copies);
            snapshot.traces.extend([Vec::new(), snapshot.traces[0].clone()]);
        },
        &Device::default(),
    );
    let peaks: Vec<_> = replay.devices.iter().map(|device| (device.device, device.stats.peak_allocated)).collect();
    assert_eq!(peaks, [(0, 78 * MIB), (2, 78 * MIB)]);
}

#[test]
fn with_no_trace_the_final_state_is_explained_and_nothing_is_predicted() {
    let replay = edited(|snapshot| snapshot.traces.clear(), &Device::default());
    let explanation = &replay.devices[0].explanation;
    assert_eq!([explanation.live, explanation.stranded, explanation.releasable], [8 * MIB, 12 * MIB, 220 * MIB]);
    let roomy = Device { capacity: Some(1 << 30), ..Device::default() };
    assert_eq!(edited(|snapshot| snapshot.traces.clear(), &roomy).devices[0].fits, None);

    let project = project(b"\x80\x04].");
    assert!(project.run("replay run.pickle", 0).out.contains("_record_memory_history()"));
    assert!(project.run("tune run.pickle", 2).err.contains("_record_memory_history()"));
}

#[test]
fn tune_finds_the_least_capacity_and_the_line_to_export() {
    // The longest batch takes a segment of 70 MiB, and the small blocks one of 20.
    let batches = project(BATCHES);
    let tuning = batches.json("tune run.pickle", 0);
    let default = tuning["settings"].as_array().unwrap().iter().find(|trial| trial["recorded"] == true).unwrap();
    assert_eq!((&default["smallest_capacity"], &default["retries"]), (&json!(90 * MIB), &json!(3)));
    // PyTorch fits from here on, where 9/8 of the capacity first needs a seventh page of addresses.
    let expandable =
        tuning["settings"].as_array().unwrap().iter().find(|trial| trial["alloc_conf"] == "expandable_segments:True");
    assert_eq!(expandable.unwrap()["smallest_capacity"], 111_848_108);
    assert!(batches.run("tune run.pickle --capacity 77MiB", 1).out.contains("None of them fits"));
    crate::snapshot!("tune-text", batches.run("tune run.pickle --capacity 100MiB", 0).out);
}

#[test]
fn tune_agrees_with_trying_every_capacity() {
    let source = Source::new(snapshot::read(recorded("default.pickle").as_slice()).unwrap());
    let tuning = replay::tune::tune(&source, None, None).unwrap();
    let best = tuning.recommended.unwrap();
    for trial in tuning.settings.iter().step_by(6) {
        let fits = |capacity: &u64| {
            let device =
                Device { capacity: Some(*capacity), alloc_conf: trial.alloc_conf.parse().ok(), ..Device::default() };
            replay::replay(&source, &device, false).fits()
        };
        // Every segment and page is a multiple of 2 MiB.
        let capacities = || (340 * MIB..trial.peak_reserved + 1).step_by(2 << 20);
        assert_eq!(capacities().find(fits), Some(trial.smallest_capacity), "{}", trial.alloc_conf);
        if trial.alloc_conf == best.alloc_conf {
            assert!(capacities().filter(|&capacity| capacity >= best.always_fits_from).all(|capacity| fits(&capacity)));
        }
    }
}

#[test]
fn tune_looks_past_a_device_with_too_few_addresses() {
    // 1026 MiB round up to 1536, which is more than 9/8 of 1026, and take 77 pages of 20. Those make room for the rest.
    let tuning = replay::tune::tune(&scripted(&[(0, 1026), (0, 1)]), None, None).unwrap();
    let conf = "expandable_segments:True,roundup_power2_divisions:2";
    let trial = tuning.settings.iter().find(|trial| trial.alloc_conf == conf).unwrap();
    assert_eq!((trial.smallest_capacity, trial.proven_smallest), (1540 * MIB, true));
}

#[test]
fn names_in_a_snapshot_stay_text() {
    let mut bytes = recorded("default.pickle");
    let place = bytes.windows(9).position(|name| name == b"record.py").unwrap();
    bytes[place..place + 6].copy_from_slice(b"<b>\x1b[m");
    let project = project(&bytes);
    assert!(project.run("replay run.pickle", 0).out.contains(r"<b>\u{1b}[m.py"));
    project.run("replay run.pickle --format html --output page.html", 0);
    let page = project.read("page.html");
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>"));
    assert!(page.contains("Memory over time") && page.contains(r#"class="segment""#));
}

#[test]
fn bad_input_is_refused_by_its_cause() {
    let project = project(&BATCHES[..2000]);
    let refused = |arguments| project.run(arguments, 2).err;
    assert!(refused("replay run.pickle").contains("cannot read run.pickle: the pickle is cut short"));
    assert!(refused("tune missing.pickle").contains("cannot read missing.pickle"));
    assert!(refused("replay run.pickle --alloc-conf expandable:True").contains("did you mean `expandable_segments`"));
    assert!(refused("replay run.pickle --capacity 24G").contains("24GB or 24GiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Gaps use up a segment's addresses, of which a smaller device has fewer.
    #[test]
    fn tune_agrees_with_replay_on_expandable_segments(steps in vec((0..5_usize, 5..70_u64), 30)) {
        let source = scripted(&Vec::from_iter(steps.into_iter().map(|(variable, pages)| (variable, 2 * pages))));
        let tuning = replay::tune::tune(&source, None, Some(Ties::Oldest)).unwrap();
        let (best, mut trials) = (tuning.recommended.unwrap(), tuning.settings);
        trials.retain(|trial| trial.alloc_conf.contains("expandable"));
        prop_assert_eq!(trials.len(), 4);
        for trial in trials {
            let fits = |capacity: u64| {
                let alloc_conf = trial.alloc_conf.parse().ok();
                replay::replay(&source, &Device { capacity: Some(capacity), alloc_conf, ties: Some(Ties::Oldest), release: None }, false).fits()
            };
            let near = || (1..=10).map(|step| step * 10 * MIB);
            prop_assert!(fits(trial.smallest_capacity) && !near().any(|less| fits(trial.smallest_capacity - less)));
            prop_assert!(trial.alloc_conf != best.alloc_conf || near().all(|more| fits(best.always_fits_from + more)));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_trace_that_contradicts_itself_is_still_accounted_for(
        run in sample::select(runs().into_iter().chain(crate::pools::runs()).filter(|run| run["file"].is_string()).collect::<Vec<_>>()),
        edits in vec((any::<sample::Index>(), any::<sample::Index>(), 0..6), 1..30),
        capacity in proptest::option::of(0..500 * MIB),
    ) {
        let mut snapshot = snapshot::read(recorded(run["file"].as_str().unwrap()).as_slice()).unwrap();
        let trace = &mut snapshot.traces[0];
        for (ours, theirs, kind) in edits {
            let (other, event) = (*theirs.get(trace), ours.get_mut(trace));
            *event = match kind {
                0 => Event { action: Action::Note, ..*event },
                1 => Event { action: other.action, ..*event },
                2 => Event { address: other.address, ..*event },
                3 => Event { size: other.size.max(1), cache: other.cache, ..*event },
                4 => Event { size: snapshot::MAX_SIZE, address: u64::MAX - snapshot::MAX_SIZE, ..*event },
                _ => Event { address: event.address.saturating_sub(1), ..*event },
            };
            event.size = event.size.max(1);
        }
        let device = Device { capacity, ..Device::default() };
        let replay = replay::replay(&Source::new(snapshot), &device, true);
        let found = &replay.devices[0].explanation;
        prop_assert_eq!(found.parts()[..6].iter().map(|part| part.1).sum::<u64>(), found.reserved);
        prop_assert!(!replay.predicted || found.reserved <= capacity.unwrap_or(u64::MAX));
    }
}
