name: a-comparison-makes-a-byte-for-each-element
about: A comparison gives a new bool tensor of the same shape, whatever the dtype of its input.
steps:
  - arange: {out: scores, shape: [4], dtype: float64}
  - gt: {out: above, of: scores, other: 2}
    expect: {dtype: bool, nbytes: 4, values: [0, 0, 0, 1]}
  - lt: {out: below, of: scores, other: 2}
    expect: {values: [1, 1, 0, 0]}
---
name: a-causal-mask-is-a-broadcast-comparison
about: Comparing a row of positions with a column of them gives the lower triangle, n x n bytes in all.
steps:
  - arange: {out: keys, shape: [3], dtype: int64}
  - unsqueeze: {out: queries, of: keys, dim: 1}
  - le: {out: visible, of: keys, other: queries}
    expect: {shape: [3, 3], nbytes: 9, values: [1, 0, 0, 1, 1, 0, 1, 1, 1]}
---
name: selecting-by-a-mask-copies
about: No strides describe an arbitrary choice, so the result is a new flat tensor whose size depends on the data.
steps:
  - arange: {out: table, shape: [2, 3]}
  - tensor: {out: columns, values: [1, 0, 1], dtype: bool}
  - masked_select: {out: chosen, of: table, mask: columns}
    expect: {shape: [4], storage_nbytes: 16, shares: [], values: [0, 2, 3, 5]}
---
name: a-mask-must-be-boolean
about: Zeros and ones of another dtype are not taken for a mask.
steps:
  - arange: {out: scores, shape: [3]}
  - tensor: {out: flags, values: [1, 0, 1], dtype: uint8}
  - masked_select: {out: chosen, of: scores, mask: flags}
    expect: {error: invalid}
---
name: mixed-precision-needs-two-tensors-and-a-mask
about: >-
  A tensor has one dtype. Splitting it by a mask takes 581296 + 844448 + 501760 = 1927504 bytes in place of 2007040.
steps:
  - arange: {out: features, shape: [1, 10, 224, 224]}
    expect: {nbytes: 2007040}
  - ge: {out: important, of: features, other: 290648}
  - logical_not: {out: rest, of: important}
    expect: {nbytes: 501760}
  - masked_select: {out: low, of: features, mask: rest}
  - to: {out: low, of: low, dtype: float16}
    expect: {nbytes: 581296}
  - masked_select: {out: high, of: features, mask: important}
    expect: {nbytes: 844448}
---
name: a-split-tensor-is-restored-by-scattering
about: Scattering undoes a selection. It writes the source, in order, to the places where the mask is true.
steps:
  - arange: {out: table, shape: [2, 3]}
  - ge: {out: mask, of: table, other: 4}
  - masked_select: {out: high, of: table, mask: mask}
  - zeros: {out: restored, shape: [2, 3]}
  - masked_scatter: {of: restored, mask: mask, source: high}
    expect: {values: [0, 0, 0, 0, 4, 5]}
