//! Snapshots with CUDA graphs and `MemPool`s. Expected figures are PyTorch's own counts, from `record_pools.py`.

use memspec::{
    case::Device,
    replay::{self, DeviceReplay, Source, tune::tune},
};
use memspec_formats::snapshot::{self, Action, BlockState, Event, StackId};
use serde_json::{Value, json};

use crate::replay::recorded;

pub fn runs() -> Vec<Value> {
    include_str!("../snapshots/pools.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The runs of the script that a file recorded, under any settings.
fn runs_like(file: &str) -> Vec<Value> {
    let recorded = runs().into_iter().find(|run| run["file"] == file).unwrap();
    runs().into_iter().filter(|run| run["options"] == recorded["options"]).collect()
}

fn edited(file: &str, edit: impl FnOnce(&mut Vec<Event>)) -> Source {
    let mut snapshot = snapshot::read(recorded(file).as_slice()).unwrap();
    edit(&mut snapshot.traces[0]);
    Source::new(snapshot)
}

fn explain(source: &Source) -> DeviceReplay {
    replay::replay(source, &Device::default(), false).devices.remove(0)
}

fn predict(source: &Source, run: &Value) -> DeviceReplay {
    let alloc_conf = run["alloc_conf"].as_str().unwrap().parse().ok();
    replay::replay(source, &Device { capacity: run["capacity"].as_u64(), alloc_conf, ..Device::default() }, false)
        .devices
        .remove(0)
}

/// After an error PyTorch's count of allocated bytes is of a later moment, when the script has let go of some.
fn agrees(device: &DeviceReplay, run: &Value) -> bool {
    let (device, mut counted) = (json!(device), run["counted"].as_object().unwrap().iter());
    counted.all(|(fact, value)| &device[fact] == value || fact == "allocated" && device["fits"] == false)
}

#[test]
fn a_recorded_run_is_reproduced_to_the_address() {
    for run in runs() {
        let Some(file) = run["file"].as_str() else { continue };
        let device = explain(&edited(file, |_| ()));
        assert!(agrees(&device, &run), "{file}: {:?}", device.stats);
        assert_eq!(device.placements.matched, device.placements.total, "{file}");
        let explanation = device.explanation;
        assert_eq!(explanation.parts()[..6].iter().map(|part| part.1).sum::<u64>(), explanation.reserved, "{file}");
    }
}

#[test]
fn a_prediction_is_what_pytorch_did_under_those_settings() {
    for file in ["graphs.pickle", "graphs-expandable.pickle", "compiled.pickle", "mem-pools.pickle"] {
        let source = edited(file, |_| ());
        for run in runs_like(file) {
            let device = predict(&source, &run);
            assert!(agrees(&device, &run), "{file} as {run}: {:?}", device.stats);
            assert!(file != "compiled.pickle" || device.approximate.is_empty(), "{:?}", device.approximate);
        }
    }
}

#[test]
fn what_a_trace_cannot_show_is_named_where_it_changes_a_prediction() {
    for (file, cause) in [("lender.pickle", "use_on_oom"), ("mem-pools-deleted.pickle", "owner")] {
        let source = edited(file, |_| ());
        let mut predictions: Vec<_> = runs_like(file).into_iter().map(|run| (predict(&source, &run), run)).collect();
        predictions.retain(|(device, run)| !agrees(device, run));
        assert!(!predictions.is_empty());
        for (device, run) in predictions {
            assert!(device.approximate.join(" ").contains(cause), "{file} as {run}: {:?}", device.approximate);
        }
    }
}

#[test]
fn tune_finds_no_capacity_at_which_pytorch_failed() {
    for file in ["graphs.pickle", "compiled.pickle"] {
        let tuning = tune(&edited(file, |_| ()), None, None).unwrap();
        for run in runs_like(file) {
            let trial = tuning.settings.iter().find(|trial| trial.alloc_conf == run["alloc_conf"]);
            let Some(trial) = trial else { continue };
            assert_eq!(trial.smallest_capacity <= run["capacity"].as_u64().unwrap(), run["counted"]["fits"], "{run}");
        }
    }
}

#[test]
fn captures_are_found_without_stacks() {
    let source = edited("graphs.pickle", |trace| trace.iter_mut().for_each(|event| event.stack = StackId::default()));
    for run in runs_like("graphs.pickle") {
        assert!(agrees(&predict(&source, &run), &run), "{run}");
    }
}

/// Older versions of PyTorch take no blocks of 8 bytes for each capture.
#[test]
fn an_error_in_an_unmarked_capture_has_no_retry_either() {
    let file = "graphs-out-of-memory.pickle";
    let source =
        edited(file, |trace| trace.iter_mut().filter(|event| event.size == 8).for_each(|event| event.size = 9));
    let (error, run) = (source.snapshot.traces[0].iter().find(|event| event.action == Action::OutOfMemory), runs());
    assert_ne!(error.unwrap().cache.pool, 0);
    let run = run.iter().find(|run| run["file"] == file).unwrap();
    assert_eq!(explain(&source).stats.retries, run["counted"]["retries"]);
}

#[test]
fn a_trace_with_pools_can_start_at_any_event() {
    for file in ["graphs.pickle", "compiled.pickle", "mem-pools.pickle"] {
        let (whole, length) = (explain(&edited(file, |_| ())), edited(file, |_| ()).snapshot.traces[0].len());
        for lost in (1..length * 3 / 4).step_by(7) {
            let source = edited(file, |trace| _ = trace.drain(..lost));
            assert_eq!(explain(&source).stats.reserved, whole.stats.reserved, "{file} without {lost} events");
            assert!(!predict(&source, &runs_like(file)[2]).approximate.is_empty());
        }
    }
}

#[test]
fn free_memory_in_private_pools_is_shown() {
    let source = edited("compiled.pickle", Vec::clear);
    let private = source.snapshot.segments.iter().filter(|segment| segment.cache.pool != 0);
    let free = private.flat_map(|segment| &segment.blocks).filter(|block| block.state == BlockState::Cached);
    let explanation = explain(&source).explanation;
    assert_eq!(explanation.private_pools, free.map(|block| block.size).sum::<u64>());
    assert!(explanation.parts().contains(&("free in private pools", explanation.private_pools)));
}
