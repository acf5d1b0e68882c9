name: a-view-as-another-dtype-keeps-the-bytes
about: The view reads the same storage, where a cast converts each value into a new one.
steps:
  - zeros: {out: floats, shape: [2, 3]}
  - view: {out: bits, of: floats, dtype: int32}
    expect: {shape: [2, 3], shares: [floats]}
  - to: {out: integers, of: floats, dtype: int32}
    expect: {shape: [2, 3], shares: []}
---
name: a-narrower-dtype-stretches-the-last-dimension
about: Each float32 becomes four bytes, so the last size, the outer stride and the offset all grow four times.
steps:
  - zeros: {out: floats, shape: [3, 2]}
  - index: {out: tail, of: floats, index: "1:"}
    expect: {shape: [2, 2], strides: [2, 1], offset: 2}
  - view: {out: raw, of: tail, dtype: uint8}
    expect: {shape: [2, 8], strides: [8, 1], offset: 8}
---
name: a-wider-dtype-needs-whole-aligned-elements
about: To be read as float32, bytes must come in fours and start at a multiple of four.
steps:
  - zeros: {out: buffer, shape: [16], dtype: uint8}
  - index: {out: ragged, of: buffer, index: ":6"}
  - view: {out: floats, of: ragged, dtype: float32}
    expect: {error: invalid}
  - index: {out: misaligned, of: buffer, index: "2:10"}
  - view: {out: floats, of: misaligned, dtype: float32}
    expect: {error: invalid}
  - index: {out: aligned, of: buffer, index: "4:12"}
  - view: {out: floats, of: aligned, dtype: float32}
    expect: {shape: [2], offset: 1}
---
name: changing-the-element-size-needs-a-last-stride-of-one
about: Elements are split or merged along the last dimension, so its bytes must be adjacent.
steps:
  - zeros: {out: matrix, shape: [4, 4]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - view: {out: halves, of: flipped, dtype: float16}
    expect: {error: invalid}
  - view: {out: bits, of: flipped, dtype: int32}
    expect: {strides: [1, 4]}
