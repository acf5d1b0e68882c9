//! `alloc_conf`. What is accepted and refused here is what PyTorch 2.16 accepts and refuses.

use memspec_reference::{
    Release,
    allocator::{ConfError, Settings},
};

fn parse(text: &str) -> Result<Settings, ConfError> {
    text.parse()
}

#[test]
fn loose_spellings_mean_the_same() {
    let plain = parse("max_split_size_mb:128").unwrap();
    assert_ne!(plain, Settings::default());
    for text in [
        " max_split_size_mb : 1 28 ",
        "max_split_size_mb:128,",
        "max_split_size_mb:128MB",
        "max_split_size_mb:+128.5",
        "max_split_size_mb,128",
        "max_split_size_mb:64,max_split_size_mb:128",
    ] {
        assert_eq!(parse(text).as_ref(), Ok(&plain), "{text}");
    }
}

#[test]
fn keys_that_leave_device_memory_alone_change_nothing() {
    for text in [
        "",
        "backend:native",
        "pinned_use_cuda_host_register:True,pinned_num_register_threads:8",
        "release_lock_on_cudamalloc:True",
        "pinned_reserve_segment_size_mb:64",
        "throw_on_cudamalloc_oom:False",
        "roundup_power2_divisions:[]",
    ] {
        assert_eq!(parse(text), Ok(Settings::default()), "{text}");
    }
}

#[test]
fn the_segment_size_sets_the_least_split_size_wherever_it_stands() {
    assert!(parse("max_split_size_mb:12,large_segment_size_mb:12").is_ok());
    assert!(parse("max_split_size_mb:32,large_segment_size_mb:40").is_err());
}

#[test]
fn bad_values_are_refused() {
    for text in [
        "max_split_size_mb:19",
        "max_split_size_mb:abc",
        "max_split_size_mb",
        "max_non_split_rounding_mb:19",
        "large_segment_size_mb:10",
        "expandable_segments:true",
        "garbage_collection_threshold:1.0",
        "garbage_collection_threshold:0",
        "per_process_memory_fraction:1.5",
        "roundup_power2_divisions:3",
        "roundup_power2_divisions:0",
        "roundup_power2_divisions:[3:2]",
        "roundup_power2_divisions:[4:2",
        "pinned_num_register_threads:256",
        "backend:other",
    ] {
        assert!(matches!(parse(text), Err(ConfError::BadValue { .. })), "{text}");
    }
    for text in ["max_split_size:128", ",max_split_size_mb:128"] {
        assert!(matches!(parse(text), Err(ConfError::UnknownKey(_))), "{text}");
    }
}

#[test]
fn older_releases_refuse_what_they_lack() {
    for (text, first) in [
        ("max_split_size_mb:21", Release::V2_8),
        ("max_split_size_mb:20", Release::V2_11),
        ("per_process_memory_fraction:0.5", Release::V2_11),
        ("pinned_max_cached_size_mb:1", Release::V2_16),
    ] {
        for release in [Release::V2_8, Release::V2_11, Release::V2_16] {
            assert_eq!(Settings::parse(text, release).is_ok(), release >= first, "{text} in {release}");
        }
    }
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    for text in ["backend:cudaMallocAsync", "throw_on_cudamalloc_oom:True"] {
        assert_eq!(parse(text), Err(ConfError::NotModelled(text.into())));
    }
}
