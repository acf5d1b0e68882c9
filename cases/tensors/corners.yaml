# Rules that are easy to get wrong in a model of a tensor.
name: a-refused-format-has-already-allocated
about: PyTorch allocates before it looks at the memory format, so the refusal shows in the peak and the cache.
steps:
  - empty: {out: x, shape: [256], device: cuda, memory_format: channels_last}
    expect: {error: invalid, allocated: 0, peak_allocated: 1024, reserved: 2MiB}
---
name: an-unused-negative-stride-is-replaced
about: Nothing steps along a dimension of size 1, so its negative stride gives way to a row-major one.
steps:
  - empty_strided: {out: x, shape: [2, 1, 3], strides: [3, -5, 1]}
    expect: {strides: [3, 3, 1], storage_nbytes: 24}
  - empty_strided: {out: y, shape: [2, 2], strides: [-1, 5]}
    expect: {error: invalid}
---
name: a-fill-is-truncated-before-it-must-fit
about: 127.5 becomes 127, which int8 holds.
steps:
  - zeros: {out: x, shape: [2], dtype: int8}
  - fill: {of: x, value: 127.5}
    expect: {values: [127, 127]}
  - fill: {of: x, value: 128}
    expect: {error: invalid}
---
name: repeating-nothing-takes-any-count
about: Only the resulting size is checked, and 0 x -1 is 0.
steps:
  - zeros: {out: x, shape: [0]}
  - repeat: {out: y, of: x, repeats: [2, -1]}
    expect: {shape: [2, 0]}
---
name: selecting-nothing-needs-no-kernel
about: PyTorch cannot gather uint16 elements, but with a mask that is false throughout it has none to gather.
steps:
  - zeros: {out: x, shape: [3], dtype: uint16}
  - zeros: {out: mask, shape: [3], dtype: bool}
  - masked_select: {out: none, of: x, mask: mask}
    expect: {shape: [0]}
  - fill: {of: mask, value: 1}
  - masked_select: {out: all, of: x, mask: mask}
    expect: {error: invalid}
---
name: sizes-past-64-bits-are-invalid
about: 2^32 x 2^32 elements overflow, and so do 2^62 elements of 8 bytes.
steps:
  - empty: {out: x, shape: [4294967296, 4294967296]}
    expect: {error: invalid}
  - empty: {out: x, shape: [4611686018427387904], dtype: float64}
    expect: {error: invalid}
  - alloc: {out: x, bytes: 18446744073709551615}
    expect: {error: invalid}
---
name: packed-floats-join-only-end-to-end
about: Along the first dimension the host copies whole runs of bytes. Along any other it needs a kernel that float4 lacks.
steps:
  - empty: {out: x, shape: [2, 3], dtype: float4_e2m1fn_x2}
  - cat: {out: tall, of: [x, x], dim: 0}
    expect: {nbytes: 12}
  - cat: {out: wide, of: [x, x], dim: 1}
    expect: {error: invalid}
---
name: an-exponent-has-no-sign
about: float8_e8m0fnu holds powers of two and nothing else, so a negative fill is refused.
steps:
  - empty: {out: scales, shape: [2], dtype: float8_e8m0fnu}
  - fill: {of: scales, value: 4}
    expect: {values: [4, 4]}
  - fill: {of: scales, value: -1.5}
    expect: {error: invalid}
---
name: nothing-is-cast-to-packed-floats-on-the-device-either
about: Counting needs a cast from int64, which float4 has on no device.
steps:
  - arange: {out: x, shape: [], dtype: float4_e2m1fn_x2, device: cuda}
    expect: {error: invalid}
---
name: an-empty-factor-is-not-a-single-value
about: The host multiplies float8 by a tensor, but not by one value. A stride of 0 makes one value, unless there is none.
steps:
  - zeros: {out: x, shape: [2], dtype: float8_e4m3fn}
  - as_strided: {out: one, of: x, shape: [2], strides: [0]}
  - mul: {of: x, other: one}
    expect: {error: invalid}
  - as_strided: {out: none, of: x, shape: [0], strides: [0]}
  - mul: {out: product, of: none, other: none}
    expect: {shape: [0]}
