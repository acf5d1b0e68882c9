name: cat-copies-its-inputs
about: The result is one new storage, so the data is held twice until the parts are dropped.
steps:
  - zeros: {out: first, shape: [1024, 1024], device: cuda}
  - zeros: {out: second, shape: [1024, 1024], device: cuda}
  - cat: {out: both, of: [first, second], dim: 0}
    expect: {shape: [2048, 1024], shares: [], allocated: 16MiB}
  - del: [first, second]
    expect: {allocated: 8MiB}
---
name: stack-adds-a-dimension
about: Stacking joins along a new dimension, and where that goes decides how the inputs interleave.
steps:
  - tensor: {out: xs, values: [1, 2, 3]}
  - tensor: {out: ys, values: [4, 5, 6]}
  - stack: {out: rows, of: [xs, ys], dim: 0}
    expect: {shape: [2, 3], values: [1, 2, 3, 4, 5, 6]}
  - stack: {out: points, of: [xs, ys], dim: 1}
    expect: {shape: [3, 2], values: [1, 4, 2, 5, 3, 6]}
---
name: joined-tensors-differ-only-along-the-join
about: Joining does not broadcast. Every other size must match for cat, and every size for stack.
steps:
  - zeros: {out: short, shape: [2, 3]}
  - zeros: {out: long, shape: [2, 5]}
  - cat: {out: wide, of: [short, long], dim: 1}
    expect: {shape: [2, 8]}
  - cat: {out: tall, of: [short, long], dim: 0}
    expect: {error: invalid}
  - stack: {out: batch, of: [short, long], dim: 0}
    expect: {error: invalid}
---
name: cat-skips-a-one-dimensional-empty-tensor
about: >-
  A tensor of shape [0] joins with any shape, which suits the start of an accumulator. Its dtype still takes part in
  promotion.
steps:
  - empty: {out: collected, shape: [0]}
  - ones: {out: batch, shape: [2, 3], dtype: float16}
  - cat: {out: collected, of: [collected, batch], dim: 0}
    expect: {shape: [2, 3], dtype: float32}
---
name: appending-one-token-copies-the-whole-cache
about: >-
  Adding 4 KiB to a cache of 4096 KiB peaks at the old cache, the token and the new cache, 4096 + 4 + 4100 = 8200 KiB.
steps:
  - zeros: {out: keys, shape: [1024, 1024], device: cuda}
  - zeros: {out: token, shape: [1, 1024], device: cuda}
  - cat: {out: keys, of: [keys, token], dim: 0}
    expect: {allocated: 4104KiB, peak_allocated: 8200KiB}
