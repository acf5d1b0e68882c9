//! The snapshot reader, on what PyTorch wrote, on older layouts, and on bad files.

mod common;

use common::{damaged, seeded};
use memspec_formats::snapshot::{self, Action, BlockState, MAX_SIZE, Snapshot};
use proptest::prelude::*;

const MIB: u64 = 1 << 20;
const RECORDED: &[u8] = include_bytes!("../../../cases/workloads/growing_batches.pickle");

/// Protocol 0 from a short notation: `{` and `[` open, `}` and `]` close, and other words are numbers or text.
fn pickled(words: &str) -> Vec<u8> {
    let word = |word: &str| match word {
        "{" | "[" => "(".into(),
        "}" => "d".into(),
        "]" => "l".into(),
        _ if word.parse::<i128>().is_ok() => format!("L{word}\n"),
        _ => format!("V{word}\n"),
    };
    (words.split_whitespace().map(word).collect::<String>() + ".").into()
}

fn read(bytes: &[u8]) -> Result<Snapshot, String> {
    snapshot::read(bytes).map_err(|error| error.to_string())
}

#[test]
fn a_recorded_trace_has_the_scripts_requests() {
    let snapshot = read(RECORDED).unwrap();
    let sizes = snapshot.traces[0].iter().filter(|event| event.action == Action::Alloc).map(|event| event.size / MIB);
    assert_eq!(sizes.collect::<Vec<_>>(), [40, 2, 50, 2, 60, 2, 70, 2]);
    assert_eq!(snapshot.segments.iter().map(|segment| segment.size).sum::<u64>(), 240 * MIB);
    assert_eq!(snapshot.settings.unwrap().values, []);
}

#[test]
fn an_old_list_of_segments_has_history_and_no_block_addresses() {
    let snapshot = read(&pickled(
        "[ { device 1 address 18446744073707454464 total_size 1536 stream 77 segment_type small blocks [
           { size 512 state inactive }
           { size 1024 state active_allocated history [ { real_size 600 frames [ { filename a.py line 3 name f } ] } ] }
         ] } ]",
    ));
    let snapshot = snapshot.unwrap();
    let (segment, block) = (&snapshot.segments[0], snapshot.segments[0].blocks[1]);
    assert_eq!((segment.device, segment.cache.stream, segment.large), (1, 1, false));
    assert_eq!((block.address, block.requested, block.state), (u64::MAX - 2 * MIB + 513, 600, BlockState::Allocated));
    let frames = snapshot.frames(block.stack).map(|frame| (&*frame.file, frame.line, &*frame.function));
    assert_eq!(frames.collect::<Vec<_>>(), [("a.py", 3, "f")]);
}

#[test]
fn settings_are_put_in_pytorchs_grammar() {
    let words = "{ segments [ ] allocator_settings { max_split_size 134217728 roundup_power2_divisions { ONE 2 } } }";
    let bytes = String::from_utf8(pickled(words)).unwrap().replace("ONE", "1");
    let values = read(bytes.as_bytes()).unwrap().settings.unwrap().values;
    assert_eq!(values, [("max_split_size_mb", "128".into()), ("roundup_power2_divisions", "[1:2]".into())]);
}

#[test]
fn a_bad_file_is_refused_by_its_cause() {
    let event = |fields| pickled(&format!("{{ segments [ ] device_traces [ [ {{ action alloc {fields} }} ] ] }}"));
    let files = [
        (vec![], "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), "Git LFS pointer"),
        (b"PK\x03\x04".into(), "zip archive"),
        (b"\n<!DOCTYPE html>".into(), "web page"),
        (b"hello".into(), "not a pickle"),
        (RECORDED[..1000].into(), "cut short"),
        (b"\x80\x04\xff".into(), "corrupt at byte 2"),
        (pickled("{ weight 1 }"), "no list of `segments`"),
        (event("size 1"), "in trace 0, in event 0, `addr` is missing"),
        (event("addr 0 size -1"), "`size` is not a size"),
        (event("addr 0 size 1 frames [ 3 ]"), "in a frame, it is not a dict"),
        (pickled("[ { address 0 total_size 512 blocks [ ] } ]"), "the blocks cover 0 of its 512 bytes"),
    ];
    for (bytes, cause) in files {
        let error = read(&bytes).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_small_file_cannot_name_a_billion_events() {
    let (event, copies) = (b"(Vaction\nVsnapshot\nd".as_slice(), [b'2'; 32_000]);
    let bytes = [b"(Vsegments\n]Vdevice_traces\n((", event, &copies, b"l", &copies, b"ld."].concat();
    assert!(read(&bytes).unwrap_err().contains("repeats its own parts"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_read_from_a_damaged_file_is_sound(bytes in damaged(RECORDED)) {
        let snapshot = read(&bytes).unwrap_or_default();
        for segment in &snapshot.segments {
            prop_assert_eq!(segment.blocks.iter().map(|block| block.size).sum::<u64>(), segment.size);
            prop_assert!(segment.blocks.iter().all(|block| block.requested <= block.size));
        }
        for event in snapshot.traces.iter().flatten().filter(|event| event.action != Action::OutOfMemory) {
            prop_assert!(event.size <= MAX_SIZE && event.address.checked_add(event.size).is_some());
        }
    }
}
