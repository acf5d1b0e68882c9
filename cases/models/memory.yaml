name: model-size-is-the-sum-of-its-parameters
about: Nine weights and three biases take 48 bytes. On the device each of the two tensors takes a block of 512.
steps:
  - module: {out: model, device: cuda, layers: [{layer: Conv2d, in_channels: 3, out_channels: 3, kernel_size: 1}]}
    expect: {parameters: 12, parameter_bytes: 48, buffer_bytes: 0, allocated: 1024}
  - del: model
    expect: {allocated: 0}
---
name: casting-a-model-leaves-integer-buffers-alone
about: >-
  In float16 the running statistics halve but the counter stays int64, so the buffers take 2 x 64 x 2 + 8 = 264 bytes.
steps:
  - module: {out: single, layers: [{layer: BatchNorm1d, num_features: 64}]}
    expect: {parameter_bytes: 512, buffer_bytes: 520}
  - module: {out: half, dtype: float16, layers: [{layer: BatchNorm1d, num_features: 64}]}
    expect: {parameter_bytes: 256, buffer_bytes: 264}
---
name: a-model-cannot-be-cast-to-integers
about: Moving a module accepts only floating-point and complex dtypes, so it is no way to quantize.
steps:
  - module: {out: model, dtype: int8, layers: [{layer: Linear, in_features: 64, out_features: 64}]}
    expect: {error: invalid}
  - module: {out: model, dtype: bfloat16, layers: [{layer: Linear, in_features: 64, out_features: 64}]}
    expect: {parameters: 4160, parameter_bytes: 8320}
---
name: a-tied-weight-counts-once
about: The output layer uses the embedding's 4096 x 256 matrix, so it adds no parameters and no memory.
steps:
  - module:
      out: model
      device: cuda
      layers:
        - {layer: Embedding, name: tokens, num_embeddings: 4096, embedding_dim: 256}
        - {layer: Linear, in_features: 256, out_features: 4096, bias: false, tied_to: tokens}
    expect: {parameters: 1048576, parameter_bytes: 4MiB, peak_allocated: 4MiB}
  - del: model
    expect: {allocated: 0}
---
name: repeated-layers-have-their-own-weights
about: Six copies of a 1 MiB matrix take 6 MiB, two to each 2 MiB segment.
steps:
  - module:
      out: model
      device: cuda
      layers: [{repeat: 6, layer: Linear, in_features: 512, out_features: 512, bias: false}]
    expect: {parameter_bytes: 6MiB, allocated: 6MiB}
  - inspect:
    expect: {reserved: 6MiB, device_allocs: 3}
---
name: a-budget-is-a-range
about: >-
  A range states what matters and leaves room for small changes. This classifier and a batch need over 2 MiB and must
  stay within 3 MiB.
steps:
  - module:
      out: classifier
      device: cuda
      layers:
        - {layer: Linear, in_features: 784, out_features: 512}
        - {layer: Linear, in_features: 512, out_features: 10}
    expect: {parameters: {min: 400_000, max: 500_000}}
  - zeros: {out: batch, shape: [256, 784], device: cuda}
    expect: {peak_allocated: {min: 2MiB, max: 3MiB}, peak_reserved: {max: 32MiB}}
