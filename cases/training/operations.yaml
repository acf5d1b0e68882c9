name: a-reduction-keeps-nothing-of-its-input
matrix: {reduce: [sum, mean]}
steps:
  - randn: {out: x, shape: [64, 1024], device: cuda}
  - "{reduce}": {out: x, of: x, dim: -1}
    expect: {shape: [64], storage_nbytes: 256, allocated: 512}
---
name: a-matrix-is-not-copied-for-each-of-a-batch
steps:
  - randn: {out: x, shape: [8, 16, 256], device: cuda}
  - randn: {out: w, shape: [256, 256], device: cuda}
  - matmul: {out: y, of: x, other: w}
    expect: {shape: [8, 16, 256], peak_allocated: 512KiB}
---
name: a-factor-that-is-partly-broadcast-is-copied
about: The keys take 64 KiB, and PyTorch copies them for each of the 8 heads (pytorch#149302, pytorch#154128).
steps:
  - randn: {out: q, shape: [2, 8, 1, 64], device: cuda}
  - randn: {out: k, shape: [2, 1, 64, 128], device: cuda}
    as: start
  - matmul: {out: scores, of: q, other: k}
    expect: {nbytes: 8KiB, peak_allocated: {since: start, by: 520KiB}}
---
name: a-transposed-factor-is-not-copied-and-one-with-gaps-is
steps:
  - randn: {out: x, shape: [128, 128], device: cuda}
  - transpose: {out: t, of: x, dim0: 0, dim1: 1}
  - matmul: {of: x, other: t}
    expect: {peak_allocated: 128KiB}
  - randn: {out: wide, shape: [128, 256], device: cuda}
  - index: {out: gaps, of: wide, index: ":, ::2"}
  - matmul: {of: x, other: gaps}
    expect: {peak_allocated: 320KiB}
---
name: writing-in-place-takes-nothing
steps:
  - zeros: {out: x, shape: [256, 256], device: cuda}
  - ones: {out: row, shape: [256], device: cuda}
  - add_: {of: x, other: row}
  - mul_: {of: x, other: 2}
  - relu_: x
  - exp_: x
    expect: {peak_allocated: 257KiB}
---
name: a-cache-is-filled-where-it-lies
matrix: {device: [cpu, cuda]}
steps:
  - zeros: {out: cache, shape: [512, 256], device: "{device}"}
  - loop:
      times: 20
      steps:
        - ones: {out: token, shape: [1, 256], device: "{device}"}
        - narrow: {out: slot, of: cache, dim: 0, start: 7, length: 1}
        - copy_: {of: slot, source: token}
          expect: {shares: [cache]}
    expect: {growth: 0}
---
name: factors-must-meet
steps:
  - zeros: {out: x, shape: [2, 3]}
  - matmul: {out: y, of: x, other: x}
    expect: {error: invalid}
