name: nothing-is-reserved-in-advance
about: The allocator first asks the driver for memory when a tensor needs it.
steps:
  - inspect:
    expect: {reserved: 0, device_allocs: 0}
  - alloc: {out: flag, bytes: 1}
    expect: {reserved: 2MiB, device_allocs: 1}
---
name: small-blocks-share-2-MiB-segments
about: Requests of up to 1 MiB are cut one after another from a 2 MiB segment.
steps:
  - alloc: {out: first, bytes: 1MiB}
    expect: {block_offset: 0, segment_size: 2MiB}
  - alloc: {out: second, bytes: 1MiB}
    expect: {block_offset: 1MiB, reserved: 2MiB}
  - alloc: {out: third, bytes: 1}
    expect: {block_offset: 0, reserved: 4MiB}
---
name: middling-blocks-share-20-MiB-segments
about: A request of over 1 MiB and under 10 MiB opens a 20 MiB segment, and later ones use the rest.
steps:
  - alloc: {out: first, bytes: 1048577}
    expect: {block_size: 1049088, segment_size: 20MiB}
  - alloc: {out: second, bytes: 9MiB}
    expect: {block_offset: 1049088, reserved: 20MiB}
---
name: a-large-block-gets-a-segment-of-its-own
about: >-
  From 10 MiB up, a new segment is the request rounded up to 2 MiB. A remainder of 1 MiB or less stays with the block.
steps:
  - alloc: {out: exact, bytes: 10MiB}
    expect: {segment_size: 10MiB}
  - alloc: {out: odd, bytes: 31MiB}
    expect: {segment_size: 32MiB, block_size: 32MiB}
  - alloc: {out: split, bytes: 30.5MiB}
    expect: {segment_size: 32MiB, block_size: 30.5MiB}
---
name: small-and-large-blocks-never-share-a-segment
about: The two sizes have separate pools, so a tiny request opens a segment although 100 MiB lie free.
steps:
  - alloc: {out: large, bytes: 100MiB}
  - del: large
  - alloc: {out: tiny, bytes: 512}
    expect: {segment_size: 2MiB, reserved: 102MiB}
---
name: large-segment-size-is-a-setting
about: The setting replaces the 20 MiB that middling requests share, and leaves small segments as they are.
device: {alloc_conf: "large_segment_size_mb:12"}
steps:
  - alloc: {out: middling, bytes: 2MiB}
    expect: {segment_size: 12MiB}
  - alloc: {out: small, bytes: 1MiB}
    expect: {segment_size: 2MiB}
