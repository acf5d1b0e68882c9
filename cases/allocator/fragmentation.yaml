name: one-live-block-pins-its-segment
about: Only whole segments go back to the driver, so 2 MiB cut from a cached 100 MiB keep the other 98 reserved.
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: kept, bytes: 2MiB}
  - empty_cache:
    expect: {allocated: 2MiB, reserved: 100MiB, inactive_split: 98MiB}
---
name: growing-requests-leave-useless-segments
about: Segments never merge, so each larger batch needs a new one and 30 + 40 + 50 = 120 MiB end up reserved.
steps:
  - alloc: {out: batch, bytes: 30MiB}
  - del: batch
  - alloc: {out: batch, bytes: 40MiB}
  - del: batch
  - alloc: {out: batch, bytes: 50MiB}
    expect: {peak_allocated: 50MiB, reserved: 120MiB}
---
name: starting-with-the-largest-request-reserves-least
about: Smaller batches are cut from the segment that the largest one left.
steps:
  - alloc: {out: batch, bytes: 50MiB}
  - del: batch
  - alloc: {out: batch, bytes: 30MiB}
  - del: batch
  - alloc: {out: batch, bytes: 40MiB}
    expect: {peak_allocated: 50MiB, reserved: 50MiB}
---
name: a-nearly-empty-card-can-be-out-of-memory
about: With 2 of 128 MiB in use, 99 MiB fit neither the 98 left in the pinned segment nor the 28 that the driver has.
device: {capacity: 128MiB}
steps:
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: kept, bytes: 2MiB}
  - alloc: {out: request, bytes: 99MiB}
    expect: {error: out_of_memory, allocated: 2MiB, reserved: 100MiB}
