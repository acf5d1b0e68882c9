name: a-checkpoint-keeps-only-its-inputs
about: The four layers would keep 8 activations of 128 KiB.
steps:
  - module:
      out: block
      device: cuda
      layers: [{repeat: 4, layers: [{layer: Linear, in_features: 128, out_features: 128}, {layer: GELU}]}]
  - randn: {out: x, shape: [256, 128], device: cuda}
    as: start
  - forward: {out: y, of: x, module: block}
    expect: {allocated: {since: start, by: 1MiB}}
  - activation_checkpoint:
      out: y
      steps:
        - forward: {out: y, of: x, module: block}
    expect: {allocated: {since: start, by: 128KiB}}
  - sum: {out: y, of: y}
  - backward: y
  - del: y
    expect: {allocated: {since: start, by: 258KiB}}
---
name: autocast-keeps-a-cast-of-each-weight-until-it-ends
steps:
  - randn: {out: w, shape: [512, 512], device: cuda, requires_grad: true}
  - randn: {out: x, shape: [64, 512], device: cuda}
    as: start
  - autocast:
      device: cuda
      dtype: bfloat16
      steps:
        - matmul: {out: y, of: x, other: w}
          expect: {dtype: bfloat16, allocated: {since: start, by: 640KiB}}
    expect: {allocated: {since: start, by: 128KiB}}
  - sum: {out: y, of: y}
  - backward: y
  - grad: {out: g, of: w}
    expect: {dtype: float32}
---
name: autocast-widens-a-softmax
steps:
  - randn: {out: x, shape: [64, 512], dtype: float16, device: cuda}
  - autocast:
      device: cuda
      steps:
        - softmax: {out: y, of: x, dim: -1}
          expect: {dtype: float32, peak_allocated: 192KiB}
