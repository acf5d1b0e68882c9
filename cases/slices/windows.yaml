name: narrow-is-a-slice-that-checks-its-bounds
about: Narrowing takes a start and a length, and refuses a range that a slice would clamp.
steps:
  - arange: {out: table, shape: [2, 4]}
  - narrow: {out: middle, of: table, dim: 1, start: 1, length: 2}
    expect: {strides: [4, 1], offset: 1, shares: [table], values: [1, 2, 5, 6]}
  - narrow: {out: beyond, of: table, dim: 1, start: 3, length: 2}
    expect: {error: invalid}
---
name: a-diagonal-adds-two-strides
about: Each step goes down a row and along a column, 3 + 1 = 4 elements.
steps:
  - arange: {out: matrix, shape: [3, 3]}
  - diagonal: {out: main, of: matrix}
    expect: {strides: [4], shares: [matrix], values: [0, 4, 8]}
  - diagonal: {out: below, of: matrix, offset: -1}
    expect: {offset: 3, values: [3, 7]}
---
name: sliding-windows-overlap-in-storage
about: Neighbouring windows read the same elements, so the view has more elements than its storage.
steps:
  - arange: {out: signal, shape: [5]}
  - unfold: {out: windows, of: signal, dimension: 0, size: 3, step: 1}
    expect: {shape: [3, 3], strides: [1, 1], nbytes: 36, storage_nbytes: 20, values: [0, 1, 2, 1, 2, 3, 2, 3, 4]}
---
name: packing-windows-pays-for-the-overlap
about: A second of 16 kHz audio has (16000 - 400) / 160 + 1 = 98 whole frames, and a copy stores all 98 x 400 x 4 bytes.
steps:
  - zeros: {out: audio, shape: [16000]}
  - unfold: {out: frames, of: audio, dimension: 0, size: 400, step: 160}
    expect: {shape: [98, 400], storage_nbytes: 64000}
  - contiguous: {out: frames, of: frames}
    expect: {storage_nbytes: 156800}
