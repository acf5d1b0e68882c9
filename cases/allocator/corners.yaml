# Rules that are easy to get wrong in a model of the allocator.
name: a-lone-open-interval-starts-at-2-MiB
about: With no bound before it, `>` leaves requests under 2 MiB to the plain 512-byte rounding.
device: {alloc_conf: "roundup_power2_divisions:[>:2]"}
steps:
  - alloc: {out: small, bytes: 2049}
    expect: {block_size: 2560}
  - alloc: {out: large, bytes: 5MiB}
    expect: {block_size: 6MiB}
---
name: sizes-between-two-bounds-are-not-divided
about: Only the first bound reaches down. The list names 1 MiB and 32 MiB, so a request of 5 MiB keeps its size.
device: {alloc_conf: "roundup_power2_divisions:[1:2,32:2]"}
steps:
  - alloc: {out: small, bytes: 2049}
    expect: {block_size: 3072}
  - alloc: {out: between, bytes: 5MiB}
    expect: {block_size: 5MiB}
---
name: a-failed-request-leaves-a-second-range-of-addresses
about: >-
  The 256 MiB do not fit behind the first block, so a new range is reserved for them. It outlives the failure and lies
  lower, so the next request starts there and maps two pages where one more would have done.
device: {capacity: 256MiB, alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: first, bytes: 70MiB}
  - alloc: {out: too_large, bytes: 256MiB}
    expect: {error: out_of_memory, reserved: 80MiB}
  - alloc: {out: next, bytes: 28MiB}
    expect: {block_offset: 0, reserved: 120MiB}
---
name: a-request-larger-than-any-range-reserves-none
about: A range is 9/8 of the capacity. Nothing is reserved for a larger request, so the next one follows the first block.
device: {capacity: 256MiB, alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: first, bytes: 70MiB}
  - alloc: {out: too_large, bytes: 400MiB}
    expect: {error: out_of_memory}
  - alloc: {out: next, bytes: 28MiB}
    expect: {block_offset: 70MiB, reserved: 100MiB}
---
name: an-exbibyte-is-turned-away-uncounted
about: A request of 2^60 bytes or more never reaches the allocator.
steps:
  - alloc: {out: x, bytes: 1152921504606846976}
    expect: {error: out_of_memory, ooms: 0}
  - alloc: {out: x, bytes: 1152921504606846975}
    expect: {error: out_of_memory, ooms: 1}
