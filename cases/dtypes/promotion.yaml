name: the-wider-float-wins
about: Adding one float32 vector to float16 activations doubles their size.
steps:
  - zeros: {out: activations, shape: [1024, 1024], dtype: float16}
  - zeros: {out: bias, shape: [1024]}
  - add: {out: shifted, of: activations, other: bias}
    expect: {dtype: float32, nbytes: 4MiB}
---
name: float16-and-bfloat16-meet-in-float32
about: One has more precision and the other more range, so neither can hold the result.
steps:
  - zeros: {out: precise, shape: [4], dtype: float16}
  - zeros: {out: ranging, shape: [4], dtype: bfloat16}
  - add: {out: sum, of: precise, other: ranging}
    expect: {dtype: float32}
---
name: signed-and-unsigned-bytes-meet-in-int16
about: The narrowest integer that holds both -128 and 255 has 16 bits.
steps:
  - zeros: {out: pixels, shape: [4], dtype: uint8}
  - zeros: {out: deltas, shape: [4], dtype: int8}
  - add: {out: sum, of: pixels, other: deltas}
    expect: {dtype: int16}
---
name: any-float-beats-any-integer
about: The kind of number is decided before its width, so the result can be narrower than an input.
steps:
  - arange: {out: positions, shape: [4], dtype: int64}
  - ones: {out: frequencies, shape: [4], dtype: float16}
  - mul: {out: angles, of: positions, other: frequencies}
    expect: {dtype: float16}
---
name: a-number-promotes-only-to-a-higher-kind
about: An integer leaves a uint8 image as it is. A float turns it into the default float32, four times the size.
steps:
  - zeros: {out: image, shape: [1024, 1024], dtype: uint8}
  - mul: {out: doubled, of: image, other: 2}
    expect: {dtype: uint8, nbytes: 1MiB}
  - mul: {out: halved, of: image, other: 0.5}
    expect: {dtype: float32, nbytes: 4MiB}
---
name: a-scalar-tensor-does-not-widen-its-own-kind
about: A tensor with no dimensions yields to one that has some. The same number with shape [1] does not.
steps:
  - zeros: {out: activations, shape: [4], dtype: float16}
  - ones: {out: scale, shape: [], dtype: float64}
  - mul: {out: scaled, of: activations, other: scale}
    expect: {dtype: float16}
  - unsqueeze: {out: scale, of: scale, dim: 0}
  - mul: {out: scaled, of: activations, other: scale}
    expect: {dtype: float64}
---
name: float8-does-not-promote
about: An 8-bit float must be cast before it is combined with another dtype.
steps:
  - empty: {out: weights, shape: [4], dtype: float8_e4m3fn}
  - ones: {out: scales, shape: [4]}
  - mul: {out: restored, of: weights, other: scales}
    expect: {error: invalid}
  - to: {out: weights, of: weights, dtype: float32}
  - mul: {out: restored, of: weights, other: scales}
    expect: {dtype: float32}
