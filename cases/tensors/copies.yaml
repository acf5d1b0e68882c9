name: detach-shares-and-clone-copies
about: Detaching cuts the link to autograd but not to the data, so only the clone keeps the old values.
steps:
  - ones: {out: weight, shape: [3]}
  - detach: {out: detached, of: weight}
    expect: {shares: [weight]}
  - clone: {out: backup, of: weight}
    expect: {shares: []}
  - fill: {of: weight, value: 7}
  - inspect: detached
    expect: {values: [7, 7, 7]}
  - inspect: backup
    expect: {values: [1, 1, 1]}
---
name: contiguous-copies-only-when-it-must
about: A tensor that is already in row order is returned as it is.
steps:
  - zeros: {out: matrix, shape: [2, 3]}
  - contiguous: {out: same, of: matrix}
    expect: {shares: [matrix]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - contiguous: {out: packed, of: flipped}
    expect: {strides: [2, 1], shares: []}
---
name: a-clone-of-a-transpose-is-still-transposed
about: A clone keeps the strides of a tensor that has neither gaps nor overlaps, unless it is given a memory format.
steps:
  - zeros: {out: matrix, shape: [2, 3]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - clone: {out: copy, of: flipped}
    expect: {strides: [1, 3], contiguous: false}
  - clone: {out: packed, of: flipped, memory_format: contiguous}
    expect: {strides: [2, 1], contiguous: true}
---
name: a-conversion-that-changes-nothing-copies-nothing
about: When the dtype and device already match, the result is the tensor itself.
steps:
  - zeros: {out: batch, shape: [512, 512], device: cuda}
  - to: {out: same, of: batch, dtype: float32, device: cuda}
    expect: {shares: [batch], allocated: 1MiB}
---
name: reassigning-holds-the-old-and-the-new-at-once
about: The result is made before the name lets go of its old tensor, so x = x * 2 peaks at twice the size of x.
steps:
  - ones: {out: hidden, shape: [1024, 1024], device: cuda}
  - mul: {out: hidden, of: hidden, other: 2}
    expect: {allocated: 4MiB, peak_allocated: 8MiB}
---
name: writing-in-place-allocates-nothing
about: An in-place operation reuses the storage that the tensor has.
steps:
  - ones: {out: gradient, shape: [1024, 1024], device: cuda}
  - fill: {of: gradient, value: 0}
    expect: {peak_allocated: 4MiB}
