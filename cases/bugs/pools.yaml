# Patterns of public bugs in caching allocators and their counters.
name: a-cached-block-that-is-too-small-makes-way
about: Before cupy#1256, the allocator still referred to the free block that it tried to release, so 30 + 60 did not fit in 100.
device: {capacity: 100MiB}
steps:
  - empty: {out: kept, shape: [30MiB], dtype: uint8, device: cuda}
  - empty: {out: freed, shape: [30MiB], dtype: uint8, device: cuda}
  - del: freed
  - empty: {out: large, shape: [60MiB], dtype: uint8, device: cuda}
    expect: {allocated: 90MiB}
---
name: a-limit-on-the-pool-releases-the-cache-before-it-refuses
about: In cupy#7678, a pool with a limit refused a request that would fit, because of a block that nothing used. The limit here is 32 MiB.
device: {capacity: 128MiB, alloc_conf: "per_process_memory_fraction:0.25"}
steps:
  - ones: {out: x, shape: [4, 1024, 1024], device: cuda}
  - del: x
  - ones: {out: x, shape: [6, 1024, 1024], device: cuda}
    expect: {allocated: 24MiB}
---
name: a-released-block-stops-counting-towards-the-limit
about: In cupy#3008, emptying the cache did not lower the pool's total, so freed memory still counted towards its limit. That is 24 MiB here.
device: {capacity: 96MiB, alloc_conf: "per_process_memory_fraction:0.25"}
steps:
  - loop:
      times: 3
      steps:
        - ones: {out: x, shape: [4, 1024, 1024], device: cuda}
          expect: {allocated: 16MiB}
        - del: x
        - empty_cache:
          expect: {reserved: 0}
---
name: a-tiny-tensor-does-not-hold-a-freed-temporarys-block
about: >-
  In cupy#7166, memory from a cast and a subtraction stayed taken until a tiny tensor, made after them, was dropped too.
  The temporary here has 8 MiB, and PyTorch gives the tiny tensor a segment of 2 MiB.
steps:
  - ones: {out: x, shape: [2048, 1024], dtype: float64, device: cuda}
  - to: {out: cast, of: x, dtype: float32}
  - add: {out: y, of: cast, other: -1}
  - del: cast
  - ones: {out: tiny, shape: [2, 2], device: cuda}
  - del: [x, y]
  - empty_cache:
    expect: {allocated: 512, reserved: {max: 2MiB}}
---
name: a-reused-block-is-counted-the-same-in-and-out
about: >-
  Before mlx#2717, a cached buffer that served a smaller request added the request's size to the count, and later took
  off its own. The sizes here are 16 KiB apart, so that a pool that never splits reuses the buffer.
steps:
  - ones: {out: kept, shape: [1024, 1024], device: cuda}
    as: start
  - loop:
      times: 5
      steps:
        - ones: {out: x, shape: [1024, 1024], device: cuda}
        - del: x
        - ones: {out: x, shape: [1020, 1024], device: cuda}
        - del: x
    expect: {growth: 0, allocated: {since: start, by: 0}}
---
name: attention-reuses-the-blocks-of-its-temporaries
about: >-
  candle#3197 reports a cache of temporary buffers on Metal that grew without bound under softmax, broadcasts and matmul.
  The 36 temporaries here take 16 MiB each and two are alive at once. The budgets allow four.
steps:
  - randn: {out: q, shape: [2048, 16], device: cuda}
  - randn: {out: k, shape: [16, 2048], device: cuda}
  - zeros: {out: mask, shape: [1, 2048], device: cuda}
  - loop:
      times: 12
      steps:
        - matmul: {out: scores, of: q, other: k}
        - add: {out: scores, of: scores, other: mask}
        - softmax: {out: scores, of: scores, dim: -1}
        - del: scores
    expect: {growth: 0, peak_allocated: {max: 64MiB}, peak_reserved: {max: 64MiB}}
---
name: the-pool-of-an-idle-stream-can-be-reclaimed
about: >-
  In burn#4792, each epoch's new loader threads got new streams, whose pools were never reclaimed. Four pools of 16 MiB
  would not fit in this device.
device: {capacity: 40MiB}
steps:
  - alloc: {bytes: 16MiB, stream: 1}
  - alloc: {bytes: 16MiB, stream: 2}
  - alloc: {bytes: 16MiB, stream: 3}
  - alloc: {out: batch, bytes: 16MiB, stream: 4}
    expect: {allocated: 16MiB}
  - del: batch
  - empty_cache:
    expect: {reserved: 0}
