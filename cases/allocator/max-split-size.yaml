name: an-oversize-block-is-not-split-for-a-small-request
about: The cached 100 MiB are over the limit, so the 2 MiB go to a new segment and pin nothing large.
device: {alloc_conf: "max_split_size_mb:64"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: kept, bytes: 2MiB}
    expect: {segment_size: 20MiB, reserved: 120MiB}
  - empty_cache:
    expect: {reserved: 20MiB}
---
name: an-oversize-block-is-handed-over-whole
about: >-
  A request over the limit takes a cached block that is less than 20 MiB too large, and all of it counts as allocated.
device: {alloc_conf: "max_split_size_mb:64"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: request, bytes: 82MiB}
    expect: {block_size: 100MiB, requested: 82MiB, allocated: 100MiB}
---
name: a-block-20-MiB-too-large-is-passed-over
about: Taking the cached block would waste 100 - 80 = 20 MiB, so the request gets a segment of its own.
device: {alloc_conf: "max_split_size_mb:64"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: request, bytes: 80MiB}
    expect: {block_size: 80MiB, reserved: 180MiB}
---
name: non-split-rounding-widens-the-allowed-waste
about: When up to 40 MiB may be wasted, a request for 80 MiB reuses the cached 100.
device: {alloc_conf: "max_split_size_mb:64,max_non_split_rounding_mb:40"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: request, bytes: 80MiB}
    expect: {block_size: 100MiB, reserved: 100MiB}
---
name: oversize-blocks-are-released-first
about: When the card is full, releasing the cached 100 MiB makes room. The cached 30 MiB stay, and no retry is counted.
device: {capacity: 160MiB, alloc_conf: "max_split_size_mb:64"}
steps:
  - alloc: {out: oversize, bytes: 100MiB}
  - alloc: {out: ordinary, bytes: 30MiB}
  - del: [oversize, ordinary]
  - alloc: {out: request, bytes: 50MiB}
    expect: {reserved: 80MiB, device_frees: 1, retries: 0}
