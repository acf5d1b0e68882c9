name: backward-frees-the-graph-unless-it-is-retained
steps:
  - randn: {out: w, shape: [1024], requires_grad: true}
  - exp: {out: loss, of: w}
  - sum: {out: loss, of: loss}
  - backward: {of: loss, retain_graph: true}
    expect: {host_allocated: 12292}
  - backward: loss
    expect: {host_allocated: 8196}
  - backward: loss
    expect: {error: invalid}
  - zero_grad: w
    expect: {host_allocated: 4100}
---
name: the-gradient-of-a-lookup-is-as-large-as-the-table
steps:
  - randn: {out: table, shape: [1024, 64], device: cuda, requires_grad: true}
  - arange: {out: tokens, shape: [4], dtype: int64, device: cuda}
  - embedding: {out: y, of: tokens, weight: table}
  - sum: {out: loss, of: y}
  - backward: loss
  - grad: {out: g, of: table}
    expect: {nbytes: 256KiB}
---
name: only-leaves-keep-gradients
steps:
  - randn: {out: w, shape: [1024], requires_grad: true}
  - randn: {out: x, shape: [1024]}
  - add: {out: h, of: w, other: x}
  - sum: {out: loss, of: h}
  - backward: loss
    expect: {host_allocated: 16388}
  - grad: h
    expect: {error: invalid}
---
name: a-training-loop-does-not-grow
matrix: {device: [cpu, cuda]}
steps:
  - randn: {out: w, shape: [256, 256], device: "{device}", requires_grad: true}
  - loop:
      times: 20
      steps:
        - randn: {out: x, shape: [64, 256], device: "{device}"}
        - matmul: {out: h, of: x, other: w}
        - relu: {out: h, of: h}
        - sum: {out: loss, of: h}
        - del: h
        - backward: loss
    expect: {growth: 0}
---
name: a-forward-pass-with-no-backward-frees-its-graph-with-its-result
steps:
  - module: {out: model, layers: [{layer: Linear, in_features: 256, out_features: 256}, {layer: GELU}]}
    as: start
  - loop:
      times: 20
      steps:
        - randn: {out: x, shape: [64, 256]}
        - forward: {out: y, of: x, module: model}
    expect: {growth: 0}
  - del: [x, y]
    expect: {host_allocated: {since: start, by: 0}}
---
name: a-running-total-keeps-each-graph-that-has-had-no-backward-pass
about: Each of the last 8 rounds leaves its 4 KiB, unless the loss is detached.
matrix: {loss: [{by: clone, growth: 32KiB}, {by: detach, growth: 0}]}
steps:
  - randn: {out: w, shape: [1024], requires_grad: true}
  - zeros: {out: total, shape: []}
  - loop:
      times: 10
      steps:
        - exp: {out: loss, of: w}
        - sum: {out: loss, of: loss}
        - "{loss.by}": {out: loss, of: loss}
        - add: {out: total, of: total, other: loss}
    expect: {growth: "{loss.growth}"}
---
name: an-update-with-gradients-on-chains-each-weight-to-the-last
steps:
  - randn: {out: w, shape: [1024], requires_grad: true}
  - loop:
      times: 10
      steps:
        - mul: {out: w, of: w, other: w}
    expect: {growth: 32KiB}
  - loop:
      times: 10
      steps:
        - no_grad:
            steps:
              - mul: {out: w, of: w, other: w}
    expect: {growth: 0, host_allocated: 4KiB}
---
name: without-gradients-a-deep-model-holds-two-activations
matrix: {depth: [2, 16]}
steps:
  - module:
      out: model
      device: cuda
      layers: [{repeat: "{depth}", layers: [{layer: Linear, in_features: 128, out_features: 128}, {layer: GELU}]}]
  - randn: {out: x, shape: [256, 128], device: cuda}
    as: start
  - no_grad:
      steps:
        - forward: {out: y, of: x, module: model}
    expect: {peak_allocated: {since: start, by: 256KiB}}
