name: a-steps-state-and-temporaries
about: The weights take 1 MiB, in four tensors.
matrix:
  by:
    - {title: sgd, name: sgd, arguments: {out: optimizer, of: model}, state: 0, peak: 0}
    - {title: momentum, name: sgd, arguments: {out: optimizer, of: model, momentum: 0.9}, state: 1MiB, peak: 1MiB}
    - {title: adamw, name: adamw, arguments: {out: optimizer, of: model}, state: 2MiB, peak: 3MiB}
    - {title: one-at-a-time, name: adamw, arguments: {out: optimizer, of: model, foreach: false}, state: 2MiB, peak: 2816KiB}
    - {title: fused, name: adamw, arguments: {out: optimizer, of: model, fused: true}, state: 2050KiB, peak: 2050KiB}
steps:
  - module: {out: model, device: cuda, layers: [{layer: Linear, in_features: 256, out_features: 256, bias: false, repeat: 4}]}
  - "{by.name}": "{by.arguments}"
  - randn: {out: x, shape: [8, 256], device: cuda}
  - forward: {out: loss, of: x, module: model}
  - sum: {out: loss, of: loss}
  - backward: loss
  - reset_peaks:
    as: before
  - step: optimizer
    expect: {allocated: {since: before, by: "{by.state}"}, peak_allocated: {since: before, by: "{by.peak}"}}
---
name: an-optimizer-keeps-the-model-alive
steps:
  - module: {out: model, layers: [{layer: Linear, in_features: 32, out_features: 32, bias: false}]}
  - adamw: {out: optimizer, of: model}
  - loop:
      times: 5
      steps:
        - randn: {out: x, shape: [8, 32]}
        - forward: {out: x, of: x, module: model}
        - mean: {out: x, of: x}
        - backward: x
        - step: optimizer
        - zero_grad: optimizer
        - del: x
    expect: {growth: 0}
  - del: model
    expect: {host_allocated: 12292}
