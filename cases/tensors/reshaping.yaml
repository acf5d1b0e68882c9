name: a-view-gives-the-same-storage-a-new-shape
about: A view only rewrites sizes and strides. One size may be -1, which stands for whatever is left, here 24 / 4 = 6.
steps:
  - zeros: {out: flat, shape: [24]}
  - view: {out: grid, of: flat, shape: [4, -1]}
    expect: {shape: [4, 6], strides: [6, 1], shares: [flat]}
---
name: a-view-keeps-the-number-of-elements
about: The new sizes must multiply to the old count, and only one of them can be inferred.
steps:
  - zeros: {out: flat, shape: [24]}
  - view: {out: too_many, of: flat, shape: [5, 5]}
    expect: {error: invalid}
  - view: {out: ambiguous, of: flat, shape: [-1, -1]}
    expect: {error: invalid}
---
name: reshape-copies-where-view-refuses
about: No single stride walks a transposed matrix in row order, so view fails and reshape silently makes a copy.
steps:
  - arange: {out: matrix, shape: [2, 3]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - view: {out: viewed, of: flipped, shape: [6]}
    expect: {error: invalid}
  - reshape: {out: reshaped, of: flipped, shape: [6]}
    expect: {shares: [], values: [0, 3, 1, 4, 2, 5]}
---
name: splitting-a-dimension-never-copies
about: A dimension splits into evenly strided parts whether or not the tensor is contiguous.
steps:
  - zeros: {out: matrix, shape: [6, 4]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - reshape: {out: split, of: flipped, shape: [4, 2, 3]}
    expect: {strides: [1, 12, 4], contiguous: false, shares: [matrix, flipped]}
---
name: flatten-copies-only-across-a-gap
about: >-
  Dimensions merge for free when the outer stride is the inner size x stride. Cropping rows keeps that true within a
  channel, but leaves a gap between channels.
steps:
  - zeros: {out: image, shape: [3, 8, 8]}
  - index: {out: top, of: image, index: ":, :4"}
  - flatten: {out: pixels, of: top, start_dim: 1, end_dim: 2}
    expect: {shape: [3, 32], strides: [64, 1], shares: [image, top]}
  - flatten: {out: features, of: top}
    expect: {shape: [96], shares: []}
---
name: size-one-dimensions-come-and-go-for-free
about: Squeezing and unsqueezing make views. Squeezing a dimension whose size is not 1 changes nothing.
steps:
  - zeros: {out: mask, shape: [1, 28, 28]}
  - unsqueeze: {out: batch, of: mask, dim: 0}
    expect: {shape: [1, 1, 28, 28], strides: [784, 784, 28, 1], shares: [mask]}
  - squeeze: {out: plane, of: batch}
    expect: {shape: [28, 28], shares: [mask, batch]}
  - squeeze: {out: unchanged, of: plane, dim: 0}
    expect: {shape: [28, 28]}
