name: a-pinned-block-is-rounded-up-to-a-power-of-two
about: One byte over 4 MiB locks 8 MiB of the host's memory, as reported in pytorch#150517.
steps:
  - empty: {out: exact, shape: [4MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_allocated: 4MiB}
  - empty: {out: over, shape: [4194305], dtype: uint8, pin_memory: true}
    expect: {storage_nbytes: 4194305, host_allocated: 8388609, pinned_allocated: 12MiB, pinned_reserved: 12MiB, reserved: 0}
---
name: a-freed-pinned-block-serves-only-its-own-size
about: Blocks are never split, so the free 4 MiB cannot serve 1 MiB. Emptying the device's cache leaves them alone.
steps:
  - empty: {out: large, shape: [3MiB], dtype: uint8, pin_memory: true}
  - del: large
    expect: {pinned_allocated: 0, pinned_reserved: 4MiB}
  - empty: {out: small, shape: [1MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_reserved: 5MiB}
  - empty: {out: large, shape: [4MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_allocated: 5MiB, pinned_reserved: 5MiB}
  - del: large
  - empty_cache:
    expect: {pinned_reserved: 5MiB}
  - empty_host_cache:
    expect: {pinned_reserved: 1MiB}
---
name: a-setting-stops-the-rounding-of-large-blocks
about: Above 1 MiB a request keeps its size. A free block then serves a smaller request below the same power of two.
device: {alloc_conf: "pinned_max_round_threshold_mb:1"}
steps:
  - zeros: {out: small, shape: [300], dtype: uint8, pin_memory: true}
    expect: {pinned_reserved: 512}
  - del: small
  - empty_host_cache
  - empty: {out: x, shape: [3MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_reserved: 3MiB}
  - del: x
  - empty: {out: less, shape: [2.5MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_allocated: 3MiB, pinned_reserved: 3MiB}
---
name: a-setting-stops-the-caching-of-large-blocks
device: {alloc_conf: "pinned_max_cached_size_mb:2"}
steps:
  - empty: {out: x, shape: [3MiB], dtype: uint8, pin_memory: true}
    expect: {pinned_reserved: 3MiB}
  - del: x
    expect: {pinned_reserved: 0}
---
name: pinning-a-slice-copies-its-gaps-too
about: The copy keeps the strides, so one column of 100 rows spans 99 x 100 + 1 elements. Pinning it again does nothing.
steps:
  - arange: {out: table, shape: [100, 100]}
  - index: {out: column, of: table, index: ":, 1"}
  - pin_memory: {out: pinned, of: column}
    expect: {nbytes: 400, strides: [100], storage_nbytes: 39604, shares: [], pinned_reserved: 64KiB}
  - index: {out: head, of: pinned, index: ":3"}
    expect: {values: [1, 101, 201]}
  - pin_memory: {out: again, of: head}
    expect: {shares: [pinned, head], pinned_reserved: 64KiB}
---
name: a-copy-of-a-pinned-tensor-is-not-pinned
steps:
  - ones: {out: batch, shape: [1000], pin_memory: true}
  - clone: {out: copy, of: batch}
    expect: {host_allocated: 8000, pinned_reserved: 4096}
---
name: only-host-memory-can-be-pinned
steps:
  - zeros: {out: x, shape: [4], device: cuda, pin_memory: true}
    expect: {error: invalid}
  - zeros: {out: x, shape: [4], device: cuda}
  - pin_memory: {out: y, of: x}
    expect: {error: invalid, pinned_reserved: 0}
