name: a-transformer-blocks-training-step
about: A batch of 4 texts of 64 tokens, with a width of 128, 4 heads and 1,000 words. The peaks are those of PyTorch 2.16.
steps:
  - module: {out: words, device: cuda, layers: [{layer: Embedding, num_embeddings: 1000, embedding_dim: 128}]}
  - module:
      out: project
      device: cuda
      layers: [{layer: LayerNorm, normalized_shape: 128}, {layer: Linear, in_features: 128, out_features: 384}]
  - module: {out: mix, device: cuda, layers: [{layer: Linear, in_features: 128, out_features: 128}, {layer: Dropout, p: 0.1}]}
  - module:
      out: mlp
      device: cuda
      layers:
        - {layer: LayerNorm, normalized_shape: 128}
        - {layer: Linear, in_features: 128, out_features: 512}
        - {layer: GELU}
        - {layer: Linear, in_features: 512, out_features: 128}
  - module: {out: head, device: cuda, layers: [{layer: Linear, in_features: 128, out_features: 1000, bias: false}]}
  - adamw: {out: optimizer, of: [words, project, mix, mlp, head]}
  - arange: {out: tokens, shape: [4, 64], dtype: int64, device: cuda}
  - flatten: {out: labels, of: tokens}
  - loop:
      times: 3
      steps:
        - forward: {out: x, of: tokens, module: words}
        - forward: {out: qkv, of: x, module: project}
        - view: {out: qkv, of: qkv, shape: [4, 64, 3, 4, 32]}
        - permute: {out: qkv, of: qkv, dims: [2, 0, 3, 1, 4]}
        - index: {out: q, of: qkv, index: "0"}
        - index: {out: k, of: qkv, index: "1"}
        - index: {out: v, of: qkv, index: "2"}
        - transpose: {out: k, of: k, dim0: -2, dim1: -1}
        - matmul: {out: h, of: q, other: k}
        - mul: {out: h, of: h, other: 0.177}
        - softmax: {out: h, of: h, dim: -1}
        - matmul: {out: h, of: h, other: v}
        - transpose: {out: h, of: h, dim0: 1, dim1: 2}
        - reshape: {out: h, of: h, shape: [4, 64, 128]}
        - forward: {out: h, of: h, module: mix}
        - add: {out: x, of: x, other: h}
        - forward: {out: h, of: x, module: mlp}
        - add: {out: x, of: x, other: h}
        - forward: {out: x, of: x, module: head}
        - flatten: {out: x, of: x, end_dim: 1}
        - cross_entropy: {out: loss, of: x, target: labels}
        - del: [x, h, qkv, q, k, v]
        - backward: loss
        - step: optimizer
        - zero_grad: optimizer
    expect: {growth: 0, peak_allocated: 11_053_568, peak_reserved: 12MiB}
