name: equal-free-blocks-go-to-the-oldest-segment
about: >-
  Two blocks of 12 MiB are free, the whole first segment and the tail of the second. PyTorch 2.16 takes the first, so
  neither segment can be released.
device: {ties: oldest}
steps:
  - alloc: {out: early, bytes: 12MiB}
  - alloc: {out: kept, bytes: 8MiB}
  - del: early
  - alloc: {out: request, bytes: 12MiB}
    expect: {segment_size: 12MiB, block_offset: 0}
  - empty_cache:
    expect: {reserved: 32MiB}
---
name: the-older-rule-takes-the-lowest-address
about: >-
  PyTorch 2.11 takes the lowest address, and the second segment lies below the first. Its 20 - 8 = 12 MiB tail wins,
  so the first segment can go and 32 - 12 = 20 MiB remain.
device: {ties: address}
steps:
  - alloc: {out: early, bytes: 12MiB}
  - alloc: {out: kept, bytes: 8MiB}
  - del: early
  - alloc: {out: request, bytes: 12MiB}
    expect: {segment_size: 20MiB, block_offset: 8MiB}
  - empty_cache:
    expect: {reserved: 20MiB}
---
name: within-a-segment-the-first-equal-block-wins
about: Blocks of 8 MiB are free at both ends of one segment, and the one at the lower offset is taken.
steps:
  - alloc: {out: front, bytes: 8MiB}
  - alloc: {out: divider, bytes: 4MiB}
  - del: front
  - alloc: {out: request, bytes: 8MiB}
    expect: {block_offset: 0, reserved: 20MiB}
