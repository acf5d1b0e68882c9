name: strides-count-elements
about: An element lies at the sum of index x stride, counted in elements, so [1, 1] is at 1 x 4 + 1 x 1 = 5.
steps:
  - tensor: {out: table, values: [[0, 1, 2, 3], [4, 5, 6, 7]]}
    expect: {shape: [2, 4], strides: [4, 1]}
  - index: {out: five, of: table, index: "1, 1"}
    expect: {offset: 5, values: [5]}
---
name: transposing-swaps-strides
about: A transpose reads the same storage in another order and moves no data.
steps:
  - arange: {out: matrix, shape: [2, 3]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
    expect: {shape: [3, 2], strides: [1, 3], contiguous: false, shares: [matrix], values: [0, 3, 1, 4, 2, 5]}
---
name: permuting-reorders-strides
about: Each dimension keeps its stride when it moves, so every dimension must be named exactly once.
steps:
  - empty: {out: tokens, shape: [2, 128, 12, 64]}
    expect: {strides: [98304, 768, 64, 1]}
  - permute: {out: heads, of: tokens, dims: [0, 2, 1, 3]}
    expect: {shape: [2, 12, 128, 64], strides: [98304, 64, 768, 1], shares: [tokens]}
  - permute: {out: doubled, of: tokens, dims: [0, 1, 1, 3]}
    expect: {error: invalid}
---
name: size-one-dimensions-do-not-break-contiguity
about: No step is ever taken along a dimension of size 1, so its stride may be anything.
steps:
  - empty_strided: {out: rows, shape: [4, 1, 8], strides: [8, 999, 1]}
    expect: {contiguous: true, storage_nbytes: 128}
  - contiguous: {out: same, of: rows}
    expect: {strides: [8, 999, 1], shares: [rows]}
---
name: padded-rows-need-storage-up-to-the-last-element
about: Storage ends at the last element, so the last row has no padding and it takes (3 x 128 + 100) x 4 = 1936 bytes.
steps:
  - empty_strided: {out: padded, shape: [4, 100], strides: [128, 1]}
    expect: {nbytes: 1600, storage_nbytes: 1936, contiguous: false}
  - clone: {out: packed, of: padded}
    expect: {strides: [100, 1], storage_nbytes: 1600}
---
name: as-strided-stays-inside-its-storage
about: Any layout is allowed whose last element is in the storage; 1 x 10 + 2 x 2 = 14 is not. From pytorch#64389.
steps:
  - arange: {out: six, shape: [6]}
  - as_strided: {out: inside, of: six, shape: [2, 2], strides: [1, 2], offset: 2}
    expect: {values: [2, 4, 3, 5], shares: [six]}
  - as_strided: {out: outside, of: six, shape: [2, 3], strides: [10, 2]}
    expect: {error: invalid}
