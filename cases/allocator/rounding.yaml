name: device-blocks-round-up-to-512-bytes
about: >-
  Blocks come in multiples of 512 bytes, so 4000000 becomes 7813 x 512. Only the requested figure leaves the padding
  out.
steps:
  - randn: {out: samples, shape: [10000, 100], device: cuda}
    expect: {nbytes: 4000000, block_size: 4000256}
  - inspect:
    expect: {requested: 4000000, allocated: 4000256}
---
name: the-smallest-block-is-512-bytes
about: A single byte takes a whole block, and only a request for nothing takes none.
steps:
  - alloc: {out: nothing, bytes: 0}
    expect: {allocated: 0, reserved: 0}
  - alloc: {out: flag, bytes: 1}
    expect: {block_size: 512}
  - alloc: {out: just_over, bytes: 513}
    expect: {block_size: 1024, allocated: 1536}
---
name: a-large-block-keeps-a-remainder-under-1-MiB
about: >-
  The segment for 1.6 GB is 763 x 2 MiB, and its 126976 spare bytes are too few to split off. Each mask likewise takes
  191 x 2 MiB. From pytorch#30246, on a Titan Xp.
steps:
  - empty: {out: distances, shape: [20000, 20000], device: cuda}
    expect: {nbytes: 1600000000, allocated: 1600126976}
  - empty: {out: eye, shape: [20000, 20000], dtype: bool, device: cuda}
  - logical_not: {out: mask, of: eye}
    expect: {peak_allocated: 2401239040}
---
name: power-of-two-divisions-round-514-MiB-to-768
about: Two divisions leave only 512, 768 and 1024 MiB to choose from in that range. From pytorch#161139.
device: {alloc_conf: "roundup_power2_divisions:[>:2]"}
steps:
  - alloc: {out: buffer, bytes: 514MiB}
    expect: {block_size: 768MiB, reserved: 768MiB}
  - inspect:
    expect: {requested: 514MiB}
---
name: coarse-rounding-lets-a-growing-tensor-reuse-its-block
about: With four divisions between 64 and 128 MiB, both 66 and 78 MiB round up to 80.
device: {alloc_conf: "roundup_power2_divisions:4"}
steps:
  - alloc: {out: short_batch, bytes: 66MiB}
    expect: {block_size: 80MiB}
  - del: short_batch
  - alloc: {out: long_batch, bytes: 78MiB}
    expect: {block_size: 80MiB, reserved: 80MiB, device_allocs: 1}
---
name: divisions-can-differ-by-size
about: >-
  Sizes from 32 to 64 MiB get two divisions, which are 16 MiB apart. Larger ones get eight, which above 64 MiB are 8
  MiB apart.
device: {alloc_conf: "roundup_power2_divisions:[32:2,>:8]"}
steps:
  - alloc: {out: coarse, bytes: 33MiB}
    expect: {block_size: 48MiB}
  - alloc: {out: fine, bytes: 65MiB}
    expect: {block_size: 72MiB}
