name: an-expandable-segment-grows-in-pages
about: Memory is mapped as needed, in pages of 20 MiB for large blocks and 2 MiB for small ones.
device: {alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: first, bytes: 30MiB}
    expect: {reserved: 40MiB}
  - alloc: {out: second, bytes: 30MiB}
    expect: {reserved: 60MiB}
  - alloc: {out: small, bytes: 1}
    expect: {reserved: 62MiB}
---
name: growing-requests-extend-one-segment
about: Batches of 30, 40 and 50 MiB reuse the same pages and reserve 60 MiB, where fixed segments reserve 120.
device: {alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: batch, bytes: 30MiB}
  - del: batch
  - alloc: {out: batch, bytes: 40MiB}
  - del: batch
  - alloc: {out: batch, bytes: 50MiB}
    expect: {reserved: 60MiB}
---
name: a-live-block-pins-only-its-pages
about: Free pages are unmapped one by one, so 2 MiB keep a single page of the 100 MiB.
device: {alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: kept, bytes: 2MiB}
  - empty_cache:
    expect: {allocated: 2MiB, reserved: 20MiB}
---
name: expanding-fits-what-fixed-segments-cannot
about: >-
  The 98 MiB free after the live block grow by one page to hold 99 MiB. With fixed segments this program runs out of
  memory.
device: {capacity: 128MiB, alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: kept, bytes: 2MiB}
  - alloc: {out: request, bytes: 99MiB}
    expect: {allocated: 101MiB, reserved: 120MiB}
---
name: max-split-size-with-expandable-segments-grows-without-bound
about: >-
  The two temporaries merge into a free block of 136.5 MiB, which is over the limit and so is never split for them
  again. Each round maps about 140 MiB more to keep 2. From pytorch#193400, on a Radeon RX 9070 XT.
device: {capacity: 16GiB, alloc_conf: "max_split_size_mb:128,expandable_segments:True"}
steps:
  - alloc: {out: buffer, bytes: 64MiB}
  - alloc: {out: full, bytes: 91MiB}
  - alloc: {out: half, bytes: 45.5MiB}
  - alloc: {out: first_result, bytes: 2MiB}
  - del: [full, half]
    expect: {allocated: 66MiB, reserved: 220MiB}
  - alloc: {out: full, bytes: 91MiB}
  - alloc: {out: half, bytes: 45.5MiB}
  - alloc: {out: second_result, bytes: 2MiB}
  - del: [full, half]
    expect: {allocated: 68MiB, reserved: 360MiB}
