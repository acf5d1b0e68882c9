name: expanding-uses-a-stride-of-zero
about: Every row of the expansion reads the same 4 KiB, so nbytes overstates the memory 1024 times.
steps:
  - zeros: {out: bias, shape: [1024]}
  - expand: {out: rows, of: bias, shape: [1024, -1]}
    expect: {strides: [0, 1], nbytes: 4MiB, storage_nbytes: 4KiB, shares: [bias]}
---
name: only-size-one-dimensions-expand
about: A stride can repeat one element but not a run of them. Tiling takes a copy.
steps:
  - arange: {out: pair, shape: [2]}
  - expand: {out: expanded, of: pair, shape: [4]}
    expect: {error: invalid}
  - repeat: {out: tiled, of: pair, repeats: [2]}
    expect: {values: [0, 1, 0, 1], shares: []}
---
name: repeating-writes-every-copy-out
about: Unlike an expansion, 1024 repeats of 4 KiB take the full 4 MiB.
steps:
  - zeros: {out: bias, shape: [1024]}
  - repeat: {out: rows, of: bias, repeats: [1024, 1]}
    expect: {strides: [1024, 1], storage_nbytes: 4MiB, shares: []}
---
name: a-column-plus-a-row-is-a-whole-matrix
about: Broadcasting does not copy its inputs, but the result is dense. Two vectors of 16 KiB make 4096 x 4096 x 4 bytes.
steps:
  - zeros: {out: column, shape: [4096, 1], device: cuda}
  - zeros: {out: row, shape: [4096], device: cuda}
  - add: {out: pairs, of: column, other: row}
    expect: {shape: [4096, 4096], storage_nbytes: 64MiB, peak_allocated: 65568KiB}
---
name: shapes-line-up-from-the-right
about: Trailing sizes must be equal or 1, so a value for each row needs a dimension of size 1 after it.
steps:
  - zeros: {out: scores, shape: [8, 3]}
  - ones: {out: weights, shape: [8]}
  - mul: {out: weighted, of: scores, other: weights}
    expect: {error: invalid}
  - unsqueeze: {out: weights, of: weights, dim: -1}
  - mul: {out: weighted, of: scores, other: weights}
    expect: {shape: [8, 3]}
---
name: a-result-takes-the-layout-of-its-first-operand
about: An elementwise result is laid out like its inputs, and the first one decides where they disagree.
steps:
  - zeros: {out: by_row, shape: [4, 4]}
  - transpose: {out: by_column, of: by_row, dim0: 0, dim1: 1}
  - add: {out: sum, of: by_row, other: by_column}
    expect: {strides: [4, 1]}
  - add: {out: sum, of: by_column, other: by_row}
    expect: {strides: [1, 4]}
---
name: moving-an-expanded-tensor-writes-it-out
about: >-
  A copy has no strides of zero, so 400 MB on the host asks the device for 10^8 x 10^8 x 4 bytes. From pytorch#43492.
device: {capacity: 8GiB}
steps:
  - empty: {out: row, shape: [100000000]}
  - expand: {out: square, of: row, shape: [100000000, 100000000]}
    expect: {nbytes: 40_000_000_000_000_000, storage_nbytes: 400MB}
  - to: {out: moved, of: square, device: cuda}
    expect: {error: out_of_memory}
