name: channels-last-changes-strides-and-not-shape
about: The shape stays N, C, H, W while the channels of one pixel become neighbours in memory.
steps:
  - empty: {out: images, shape: [8, 3, 32, 32]}
    expect: {strides: [3072, 1024, 32, 1], storage_nbytes: 96KiB}
  - to: {out: pixels, of: images, memory_format: channels_last}
    expect: {shape: [8, 3, 32, 32], strides: [3072, 1, 96, 3], storage_nbytes: 96KiB, contiguous: false, shares: []}
---
name: a-permuted-image-is-already-channels-last
about: Images are decoded as N, H, W, C, so permuting them gives channels_last strides with no copy.
steps:
  - empty: {out: decoded, shape: [8, 32, 32, 3], dtype: uint8}
  - permute: {out: images, of: decoded, dims: [0, 3, 1, 2]}
  - contiguous: {out: images, of: images, memory_format: channels_last}
    expect: {strides: [3072, 1, 96, 3], shares: [decoded]}
---
name: each-channels-last-format-has-one-rank
about: Four dimensions take channels_last and five take channels_last_3d.
steps:
  - empty: {out: video, shape: [2, 3, 4, 8, 8], memory_format: channels_last}
    expect: {error: invalid}
  - empty: {out: video, shape: [2, 3, 4, 8, 8], memory_format: channels_last_3d}
    expect: {strides: [768, 1, 192, 24, 3]}
---
name: channels-last-survives-casts-and-arithmetic
about: Casts and elementwise operations keep the layout of their input, so one conversion lasts through a network.
steps:
  - empty: {out: images, shape: [8, 3, 32, 32], memory_format: channels_last}
  - to: {out: half, of: images, dtype: float16, memory_format: preserve}
    expect: {strides: [3072, 1, 96, 3]}
  - mul: {out: scaled, of: half, other: 0.5}
    expect: {strides: [3072, 1, 96, 3]}
---
name: cat-keeps-channels-last-only-if-every-input-has-it
about: Inputs that disagree on their format give a contiguous result.
steps:
  - empty: {out: features, shape: [2, 4, 8, 8], memory_format: channels_last}
  - empty: {out: skip, shape: [2, 4, 8, 8]}
  - cat: {out: alike, of: [features, features], dim: 1}
    expect: {strides: [512, 1, 64, 8]}
  - cat: {out: mixed, of: [features, skip], dim: 1}
    expect: {strides: [512, 64, 8, 1]}
---
name: a-view-rewrites-the-stride-of-a-batch-of-one
about: >-
  A view computes the stride of a size-1 dimension afresh, so the batch stride falls from 60 to 3. From
  pytorch#113437.
steps:
  - empty: {out: image, shape: [1, 3, 4, 5], memory_format: channels_last}
    expect: {strides: [60, 1, 15, 3]}
  - view: {out: pixels, of: image, shape: [1, 3, 20]}
    expect: {strides: [3, 1, 3]}
