name: casting-down-first-raises-the-peak
about: The float16 copy is made while the float32 original is alive, so halving 8 MiB peaks at 8 + 4 = 12 MiB.
steps:
  - zeros: {out: weights, shape: [2048, 1024], device: cuda}
  - to: {out: weights, of: weights, dtype: float16}
    expect: {allocated: 4MiB, peak_allocated: 12MiB}
---
name: sixteen-bit-floats-round-whole-numbers
about: >-
  With 11 significant bits float16 counts exactly to 2048, and with 8 bits bfloat16 counts to 256. Ties go to the even
  neighbour.
steps:
  - tensor: {out: counts, values: [256, 257, 259, 2049]}
  - to: {out: half, of: counts, dtype: float16}
    expect: {values: [256, 257, 259, 2048]}
  - to: {out: brain, of: counts, dtype: bfloat16}
    expect: {values: [256, 256, 260, 2048]}
---
name: casting-to-an-integer-drops-the-fraction
about: The cast rounds toward zero. A cast to bool instead asks whether the value is other than zero.
steps:
  - tensor: {out: levels, values: [-1.75, 0, 0.5, 2.75]}
  - to: {out: whole, of: levels, dtype: int8}
    expect: {values: [-1, 0, 0, 2]}
  - to: {out: nonzero, of: levels, dtype: bool}
    expect: {values: [1, 0, 1, 1]}
---
name: narrowing-an-integer-wraps
about: Only the low bits are kept, so 300 becomes 300 - 256 = 44.
steps:
  - tensor: {out: ids, values: [255, 256, 300, -1], dtype: int64}
  - to: {out: low_bytes, of: ids, dtype: uint8}
    expect: {values: [255, 0, 44, 255]}
---
name: fill-refuses-a-number-that-does-not-fit
about: Unlike a cast, a fill checks its value against the range of the dtype.
steps:
  - zeros: {out: quantized, shape: [2], dtype: int8}
  - fill: {of: quantized, value: 127}
  - fill: {of: quantized, value: 128}
    expect: {error: invalid}
  - inspect: quantized
    expect: {values: [127, 127]}
