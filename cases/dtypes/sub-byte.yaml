name: a-sub-byte-element-takes-a-whole-byte
about: PyTorch does not pack them, so uint4 saves nothing over uint8.
steps:
  - empty: {out: nibbles, shape: [1000], dtype: uint4}
    expect: {element_size: 1, storage_nbytes: 1000}
  - empty: {out: bits, shape: [1000], dtype: int1}
    expect: {element_size: 1, storage_nbytes: 1000}
  - view: {out: bytes, of: nibbles, dtype: uint8}
    expect: {shape: [1000], shares: [nibbles]}
---
name: sub-byte-dtypes-can-only-be-moved-as-bytes
about: There is no kernel to cast, fill or rearrange them.
steps:
  - zeros: {out: x, shape: [4, 6], dtype: int4}
  - clone: {out: copy, of: x}
    expect: {storage_nbytes: 24}
  - to: {out: y, of: x, dtype: int8}
    expect: {error: invalid}
  - zeros: {out: single, shape: [4, 6]}
  - zeros: {out: double, shape: [4, 6], dtype: float64}
  - view: {out: unsigned, of: x, dtype: uint4}
  - cat: {out: y, of: [double, single, unsigned]}
    expect: {error: invalid}
  - fill: {of: x, value: 1}
    expect: {error: invalid}
  - empty_strided: {out: image, shape: [2, 2, 2, 1], strides: [4, 1, 2, 4], dtype: int4}
  - clone: {out: y, of: image, memory_format: channels_last}
    expect: {error: invalid}
  - transpose: {out: t, of: x, dim0: 0, dim1: 1}
  - contiguous: {out: y, of: t}
    expect: {error: invalid}
