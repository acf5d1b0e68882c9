name: llama-3-8b-takes-16-gb-in-bfloat16
about: >-
  Each of 8030261248 parameters takes two bytes. The 8 MiB key and value matrices of a block share a 20 MiB segment
  and the norms one of 2 MiB, so 15316 + 32 x 4 + 2 = 15446 MiB are reserved.
device: {capacity: 24GiB}
steps:
  - module:
      out: llama
      dtype: bfloat16
      device: cuda
      layers:
        - {layer: Embedding, num_embeddings: 128256, embedding_dim: 4096}
        - repeat: 32
          layers:
            - {layer: Linear, in_features: 4096, out_features: 4096, bias: false} # query
            - {repeat: 2, layer: Linear, in_features: 4096, out_features: 1024, bias: false} # key, value
            - {layer: Linear, in_features: 4096, out_features: 4096, bias: false} # output
            - {repeat: 2, layer: Linear, in_features: 4096, out_features: 14336, bias: false} # gate, up
            - {layer: Linear, in_features: 14336, out_features: 4096, bias: false} # down
            - {repeat: 2, layer: RMSNorm, normalized_shape: 4096}
        - {layer: RMSNorm, normalized_shape: 4096}
        - {layer: Linear, in_features: 4096, out_features: 128256, bias: false}
    expect: {parameters: 8_030_261_248, parameter_bytes: 16_060_522_496}
  - inspect:
    expect: {allocated: 16_060_522_496, reserved: 15446MiB}
---
name: llama-3-8b-does-not-fit-in-12-gib
about: >-
  The weights alone take 14.96 GiB. The move fails part of the way through, and what it had placed is freed but stays
  cached.
device: {capacity: 12GiB}
steps:
  - module:
      out: llama
      dtype: bfloat16
      device: cuda
      layers:
        - {layer: Embedding, num_embeddings: 128256, embedding_dim: 4096}
        - repeat: 32
          layers:
            - {layer: Linear, in_features: 4096, out_features: 4096, bias: false} # query
            - {repeat: 2, layer: Linear, in_features: 4096, out_features: 1024, bias: false} # key, value
            - {layer: Linear, in_features: 4096, out_features: 4096, bias: false} # output
            - {repeat: 2, layer: Linear, in_features: 4096, out_features: 14336, bias: false} # gate, up
            - {layer: Linear, in_features: 14336, out_features: 4096, bias: false} # down
            - {repeat: 2, layer: RMSNorm, normalized_shape: 4096}
        - {layer: RMSNorm, normalized_shape: 4096}
        - {layer: Linear, in_features: 4096, out_features: 128256, bias: false}
    expect: {error: out_of_memory, ooms: 1, allocated: 0, reserved: {min: 11GiB, max: 12GiB}}
  - empty_cache:
    expect: {reserved: 0}
---
name: the-llama-3-8b-cache-takes-128-kib-a-token
about: >-
  Keys and values for 32 layers and 8 heads of 128 take 2 x 32 x 8 x 128 x 2 bytes a token, or 1 GiB for a context of
  8192.
steps:
  - empty: {out: cache, shape: [8192, 2, 32, 8, 128], dtype: bfloat16, device: cuda}
    expect: {allocated: 1GiB}
  - index: {out: token, of: cache, index: "0"}
    expect: {nbytes: 128KiB}
