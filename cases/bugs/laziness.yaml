# Patterns of public bugs in libraries that defer their work. An eager library runs the same steps at once.
name: results-that-are-never-read-do-not-pile-up
about: In burn#2042, memory climbed on wgpu in a loop that ran a layer on random batches and never read a result.
steps:
  - randn: {out: w, shape: [256, 32], device: cuda}
  - zeros: {out: bias, shape: [32], device: cuda}
    as: start
  - lazy
  - loop:
      times: 30
      steps:
        - randn: {out: y, shape: [2048, 256], device: cuda}
        - matmul: {out: y, of: y, other: w}
        - add: {out: y, of: y, other: bias}
        - del: y
    expect: {growth: 0}
  - eval:
    # A round needs 2.25 MiB, and all of the batches would take 60.
    expect: {allocated: {since: start, by: 0}, peak_allocated: {max: 8MiB}}
---
name: a-running-average-that-is-never-read-does-not-grow
about: In mlx#2676, each deferred update of an average held a few more bytes, until the limit on the number of buffers was reached.
steps:
  - zeros: {out: average, shape: [512, 512]}
  - ones: {out: sample, shape: [512, 512]}
  - lazy
  - loop:
      times: 30
      steps:
        - mul: {out: average, of: average, other: 0.75}
        - mul: {out: part, of: sample, other: 0.25}
        - add: {out: average, of: average, other: part}
        - del: part
    expect: {growth: 0}
  - eval:
    expect: {host_allocated: 2MiB}
---
name: a-long-deferred-computation-leaves-little-behind
about: >-
  In mlx#2668, a computation built of outer products left about 24 GiB taken, though nothing within reach was near 1 GiB.
  The 24 products here come to 96 MiB. A round needs three tensors of 4 MiB, and the budgets are twice that.
steps:
  - randn: {out: column, shape: [1024, 1], device: cuda}
  - randn: {out: row, shape: [1, 1024], device: cuda}
  - zeros: {out: total, shape: [1024, 1024], device: cuda}
  - lazy
  - loop:
      times: 24
      steps:
        - mul: {out: row, of: row, other: 0.5}
        - mul: {out: product, of: column, other: row}
        - add: {out: total, of: total, other: product}
        - del: product
  - eval:
    expect: {peak_allocated: {max: 24MiB}}
  - del: [column, row, total]
    expect: {allocated: 0, reserved: {max: 24MiB}}
---
name: a-deferred-chain-needs-two-buffers
about: >-
  In jax#1273, ten layers compiled together peaked at four times their input's size, and at twice its size when run one
  by one. The input here has 4 MiB and the weight 16 KiB.
steps:
  - randn: {out: w, shape: [64, 64], device: cuda}
  - randn: {out: x, shape: [16384, 64], device: cuda}
  - reset_peaks
  - lazy
  - loop:
      times: 10
      steps:
        - matmul: {out: x, of: x, other: w}
  - eval:
    expect: {allocated: 4112KiB, peak_allocated: {max: 9MiB}}
