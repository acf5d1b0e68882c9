name: floats-take-two-four-or-eight-bytes
about: The default is float32. Both 16-bit formats take half of that, and differ only in how they spend their bits.
steps:
  - empty: {out: single, shape: [1024, 1024]}
    expect: {dtype: float32, nbytes: 4MiB}
  - empty: {out: double, shape: [1024, 1024], dtype: float64}
    expect: {nbytes: 8MiB}
  - empty: {out: half, shape: [1024, 1024], dtype: float16}
    expect: {nbytes: 2MiB}
  - empty: {out: brain, shape: [1024, 1024], dtype: bfloat16}
    expect: {nbytes: 2MiB}
---
name: integers-take-the-bits-in-their-name
about: Token ids under 65536 fit uint16, a quarter of the int64 in which they usually travel.
steps:
  - empty: {out: ids, shape: [1024], dtype: int64}
    expect: {nbytes: 8KiB}
  - empty: {out: offsets, shape: [1024], dtype: int32}
    expect: {nbytes: 4KiB}
  - empty: {out: packed_ids, shape: [1024], dtype: uint16}
    expect: {nbytes: 2KiB}
  - empty: {out: quantized, shape: [1024], dtype: int8}
    expect: {nbytes: 1KiB}
---
name: a-boolean-takes-a-whole-byte
about: Every element has its own address, so a mask is no smaller than a uint8 tensor.
steps:
  - zeros: {out: mask, shape: [1024, 1024], dtype: bool}
    expect: {element_size: 1, nbytes: 1MiB}
  - zeros: {out: pixels, shape: [1024, 1024], dtype: uint8}
    expect: {element_size: 1, nbytes: 1MiB}
---
name: a-complex-number-is-two-floats
about: The number in the name counts the bits of both parts.
steps:
  - empty: {out: of_halves, shape: [4], dtype: complex32}
    expect: {element_size: 4}
  - empty: {out: of_singles, shape: [4], dtype: complex64}
    expect: {element_size: 8}
  - empty: {out: of_doubles, shape: [4], dtype: complex128}
    expect: {element_size: 16}
---
name: no-element-is-smaller-than-a-byte
about: >-
  An 8-bit float takes one byte. So does an element of float4_e2m1fn_x2, which packs two numbers, so the shape counts
  pairs.
steps:
  - empty: {out: weights, shape: [1024, 1024], dtype: float8_e4m3fn}
    expect: {element_size: 1, nbytes: 1MiB}
  - empty: {out: gradients, shape: [1024, 1024], dtype: float8_e5m2}
    expect: {element_size: 1, nbytes: 1MiB}
  - empty: {out: pairs, shape: [1024, 512], dtype: float4_e2m1fn_x2}
    expect: {element_size: 1, nbytes: 512KiB}
---
name: aliases-name-the-same-dtypes
about: The names borrowed from C stand for sized dtypes.
steps:
  - empty: {out: activations, shape: [4], dtype: half}
    expect: {dtype: float16}
  - empty: {out: sums, shape: [4], dtype: double}
    expect: {dtype: float64}
  - empty: {out: labels, shape: [4], dtype: long}
    expect: {dtype: int64}
