name: a-meta-tensor-has-sizes-and-no-memory
steps:
  - zeros: {out: x, shape: [1e6, 1e6], device: meta}
    expect: {storage_nbytes: 4 TB, host_allocated: 0, reserved: 0}
  - transpose: {out: t, of: x, dim0: 0, dim1: 1}
    expect: {shares: [x]}
  - to: {out: half, of: t, dtype: float16}
    expect: {strides: [1, 1e6], storage_nbytes: 2 TB, host_allocated: 0}
---
name: moving-to-meta-frees-the-original
steps:
  - ones: {out: x, shape: [1000]}
  - to: {out: x, of: x, device: meta}
    expect: {nbytes: 4000, host_allocated: 0}
---
name: nothing-comes-back-from-meta
about: The destination is allocated before the copy is refused, so it shows in the peak.
steps:
  - empty: {out: x, shape: [1024], device: meta}
  - to: {out: y, of: x, device: cpu}
    expect: {error: invalid}
  - to: {out: y, of: x, device: cuda}
    expect: {error: invalid, allocated: 0, peak_allocated: 4096}
---
name: meta-cannot-answer-what-depends-on-values
steps:
  - ones: {out: x, shape: [4], device: meta}
  - gt: {out: mask, of: x, other: 0}
    expect: {dtype: bool, storage_nbytes: 4}
  - masked_select: {out: y, of: x, mask: mask}
    expect: {error: invalid}
---
name: a-meta-module-is-counted-and-not-allocated
about: 50,000 x 4,096 weights, which the tied head shares, at 2 bytes each.
steps:
  - module:
      out: model
      dtype: bfloat16
      device: meta
      layers:
        - {layer: Embedding, name: tokens, num_embeddings: 50000, embedding_dim: 4096}
        - {layer: Linear, in_features: 4096, out_features: 50000, bias: false, tied_to: tokens}
    expect: {parameters: 204.8e6, parameter_bytes: 409.6 MB, host_allocated: 0, reserved: 0}
