# Patterns of public bugs in which a tensor was copied needlessly, was not copied when it had to be, or outlived its name.
name: squeezing-a-view-with-gaps-does-not-copy-it
about: Before candle#1884, `squeeze` and `unsqueeze` copied any tensor that was not contiguous, such as one part of a fused projection.
steps:
  - zeros: {out: qkv, shape: [1024, 3, 256]}
  - narrow: {out: k, of: qkv, dim: 1, start: 1, length: 1}
  - squeeze: {out: k, of: k, dim: 1}
    expect: {shape: [1024, 256], shares: [qkv], host_allocated: 3MiB}
  - unsqueeze: {out: k, of: k, dim: 0}
    expect: {shape: [1, 1024, 256], shares: [qkv], host_allocated: 3MiB}
---
name: a-copy-survives-the-reuse-of-its-source
about: In jax#3412, a requested copy stayed on its source's buffer, and became unreadable once that was donated to an update.
steps:
  - arange: {out: x, shape: [1048576]}
  - clone: {out: copy, of: x}
  - add: {out: x, of: x, other: 1}
    expect: {shares: []}
  - index: {out: head, of: copy, index: ":4"}
    expect: {values: [0, 1, 2, 3]}
---
name: repeating-a-caches-heads-holds-one-copy-at-a-time
about: >-
  candle#2070 reports a very high peak from extending a key cache and repeating its heads. The cache ends at 1,040 KiB,
  so the peak is that, four times that, and a token of 1 KiB.
steps:
  - zeros: {out: cache, shape: [2, 1024, 128]}
  - ones: {out: token, shape: [2, 1, 128]}
  - loop:
      times: 16
      steps:
        - cat: {out: cache, of: [cache, token], dim: 1}
        - unsqueeze: {out: keys, of: cache, dim: 1}
        - expand: {out: keys, of: keys, shape: [2, 4, -1, 128]}
        - reshape: {out: keys, of: keys, shape: [8, -1, 128]}
        - del: keys
    expect: {growth: 14KiB, peak_host_allocated: {max: 5201KiB}}
---
name: random-numbers-are-made-without-a-second-buffer
about: In cupy#558, drawing normal numbers went through a temporary as large as the result, which the pool then kept.
steps:
  - randn: {out: x, shape: [2048, 2048], device: cuda}
    expect: {allocated: 16MiB, peak_allocated: {max: 17MiB}, reserved: {max: 20MiB}}
---
name: reusing-a-name-frees-its-old-tensor
about: In jax#10007, a loop assigned a new array to one variable, and all the earlier arrays stayed alive.
steps:
  - loop:
      times: 10
      steps:
        - ones: {out: x, shape: [1024, 1024]}
    expect: {growth: 0, host_allocated: 4MiB, peak_host_allocated: {max: 8MiB}}
---
name: a-transfer-does-not-keep-its-source
about: >-
  In tinygrad#3330, training on two GPUs leaked, since the source of each copy between them was held for a wait that did
  not come. A case has one GPU, so the host stands in for the other.
steps:
  - loop:
      times: 10
      steps:
        - ones: {out: x, shape: [1024, 1024]}
        - to: {out: x, of: x, device: cuda}
        - to: {out: x, of: x, device: cpu}
    expect: {growth: 0, allocated: 0, host_allocated: 4MiB}
