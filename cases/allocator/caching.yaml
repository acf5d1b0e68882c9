name: freed-memory-stays-reserved
about: A freed block goes to the cache, and the driver gets it back only when the cache is emptied.
steps:
  - alloc: {out: buffer, bytes: 64MiB}
  - del: buffer
    expect: {allocated: 0, reserved: 64MiB, device_frees: 0}
  - empty_cache:
    expect: {reserved: 0, device_frees: 1}
---
name: a-steady-loop-stops-calling-the-driver
about: >-
  The second step finds the first step's block in the cache. Emptying the cache between steps only adds driver calls.
steps:
  - alloc: {out: activations, bytes: 64MiB}
  - del: activations
  - alloc: {out: activations, bytes: 64MiB}
    expect: {device_allocs: 1}
  - del: activations
  - empty_cache
  - alloc: {out: activations, bytes: 64MiB}
    expect: {device_allocs: 2}
---
name: the-smallest-free-block-that-fits-is-taken
about: Of free blocks of 64, 16 and 32 MiB, a request for 24 MiB splits the last.
steps:
  - alloc: {out: roomy, bytes: 64MiB}
  - alloc: {out: cramped, bytes: 16MiB}
  - alloc: {out: snug, bytes: 32MiB}
  - del: [roomy, cramped, snug]
  - alloc: {out: request, bytes: 24MiB}
    expect: {block_size: 24MiB, segment_size: 32MiB}
---
name: free-neighbours-merge
about: Two adjacent free blocks of 6 MiB become one, which holds a request that neither could.
steps:
  - alloc: {out: left, bytes: 6MiB}
  - alloc: {out: middle, bytes: 6MiB}
  - alloc: {out: right, bytes: 8MiB}
  - del: [left, middle]
  - alloc: {out: merged, bytes: 12MiB}
    expect: {block_offset: 0, segment_size: 20MiB, reserved: 20MiB}
---
name: peaks-last-until-they-are-reset
about: A peak outlives the memory that caused it. A reset lowers it to the current figure, which need not be zero.
steps:
  - alloc: {out: weights, bytes: 16MiB}
  - alloc: {out: scratch, bytes: 64MiB}
  - del: scratch
  - empty_cache:
    expect: {reserved: 16MiB, peak_allocated: 80MiB, peak_reserved: 80MiB}
  - reset_peaks:
    expect: {peak_allocated: 16MiB, peak_reserved: 16MiB}
