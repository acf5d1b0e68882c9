name: what-an-operation-saves
about: Once its input and its result have lost their names, each keeps this much beside the weight's 256 KiB.
matrix:
  it:
    - {name: relu, arguments: {out: y, of: h}, saves: 256KiB}
    - {name: exp, arguments: {out: y, of: h}, saves: 256KiB}
    - {name: gelu, arguments: {out: y, of: h}, saves: 256KiB}
    - {name: softmax, arguments: {out: y, of: h, dim: -1}, saves: 256KiB}
    - {name: dropout, arguments: {out: y, of: h}, saves: 64KiB}
    - {name: layer_norm, arguments: {out: y, of: h, normalized_shape: [256]}, saves: 258KiB}
    - {name: add, arguments: {out: y, of: h, other: w}, saves: 0}
    - {name: mul, arguments: {out: y, of: h, other: w}, saves: 256KiB}
    - {name: matmul, arguments: {out: y, of: h, other: w}, saves: 256KiB}
    - {name: mean, arguments: {out: y, of: h}, saves: 0}
steps:
  - randn: {out: w, shape: [256, 256], device: cuda, requires_grad: true}
  - sum: {out: loss, of: w}
    as: start
  - clone: {out: h, of: w}
  - "{it.name}": "{it.arguments}"
  - sum: {out: loss, of: y}
  - del: [h, y]
    expect: {allocated: {since: start, by: "{it.saves}"}}
  - backward: loss
    expect: {allocated: {since: start, by: 256KiB}}
---
name: a-frozen-weight-makes-its-input-unneeded
steps:
  - randn: {out: frozen, shape: [256, 256]}
  - randn: {out: x, shape: [64, 256], requires_grad: true}
  - clone: {out: h, of: x}
  - matmul: {out: h, of: h, other: frozen}
    expect: {requires_grad: true, host_allocated: 384KiB}
---
name: an-in-place-relu-shares-what-the-next-layer-saves
about: One activation is kept where `gelu` keeps two (compare pytorch#81548).
matrix: {layer: [{name: ReLU, is: {layer: ReLU, inplace: true}, kept: 128KiB}, {name: GELU, is: {layer: GELU}, kept: 192KiB}]}
steps:
  - module:
      out: model
      layers: [{layer: Linear, in_features: 256, out_features: 256}, "{layer.is}", {layer: Linear, in_features: 256, out_features: 256}]
  - randn: {out: x, shape: [64, 256]}
    as: start
  - forward: {out: y, of: x, module: model}
    expect: {host_allocated: {since: start, by: "{layer.kept}"}}
---
name: dropout-on-the-host-saves-a-whole-number-for-each-element
steps:
  - randn: {out: x, shape: [1024], requires_grad: true}
  - dropout: {out: y, of: x}
    expect: {host_allocated: 12KiB}
---
name: cross-entropy-keeps-a-copy-of-the-logits
steps:
  - randn: {out: w, shape: [64, 1024], device: cuda, requires_grad: true}
  - arange: {out: labels, shape: [64], dtype: int64, device: cuda}
  - clone: {out: logits, of: w}
  - cross_entropy: {out: loss, of: logits, target: labels}
  - del: logits
    expect: {requested: 524808}
---
name: fused-attention-never-holds-the-scores
about: They would take 2 MiB. It keeps its result, and a number for each row.
steps:
  - randn: {out: q, shape: [1, 2, 512, 16], requires_grad: true}
  - scaled_dot_product_attention: {out: y, of: q, key: q, value: q, is_causal: true}
    expect: {host_allocated: 132KiB}
---
name: a-slice-of-a-result-keeps-all-that-its-graph-saved
steps:
  - randn: {out: w, shape: [256, 256], requires_grad: true}
  - exp: {out: h, of: w}
  - index: {out: h, of: h, index: "0"}
  - clone: {out: h, of: h}
    expect: {storage_nbytes: 1KiB, host_allocated: 513KiB}
  - detach: {out: h, of: h}
    expect: {requires_grad: false, host_allocated: 257KiB}
---
name: a-saved-tensor-cannot-be-overwritten
steps:
  - randn: {out: w, shape: [4], requires_grad: true}
  - exp: {out: y, of: w}
  - add_: {of: y, other: 1}
  - sum: {out: loss, of: y}
  - backward: loss
    expect: {error: invalid}
  - add_: {of: w, other: 1}
    expect: {error: invalid}
