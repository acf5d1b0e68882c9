# Patterns of public bugs in which a graph for the backward pass kept too much, or kept it too long.
name: a-dropped-result-frees-a-wide-hidden-layer
about: >-
  In burn#2743, memory rose with each step of linear layers whose weights wanted gradients. The 4 MiB of the hidden layer
  must go with the result, which leaves the input and the two weights.
steps:
  - ones: {out: x, shape: [256, 4]}
  - randn: {out: up, shape: [4, 4096], requires_grad: true}
  - randn: {out: down, shape: [4096, 4], requires_grad: true}
  - loop:
      times: 20
      steps:
        - matmul: {out: y, of: x, other: up}
        - matmul: {out: y, of: y, other: down}
        - del: y
    expect: {growth: 0, host_allocated: 132KiB}    # 4 + 64 + 64
---
name: forward-passes-with-no-backward-pass-do-not-pile-up
about: >-
  In burn#4339, a layer was applied three times to each new batch, nothing was differentiated, and memory ran out.
  Only the last pass may stay: its batch and three results, of 1 MiB each.
steps:
  - randn: {out: w, shape: [64, 64], requires_grad: true}
  - loop:
      times: 20
      steps:
        - randn: {out: y, shape: [4096, 64]}
        - matmul: {out: y, of: y, other: w}
        - matmul: {out: y, of: y, other: w}
        - matmul: {out: y, of: y, other: w}
    expect: {growth: 0, host_allocated: 4112KiB}
  - del: y
    expect: {host_allocated: 16KiB}
---
name: training-on-minibatches-does-not-keep-their-source
about: In burn#4302, each round leaked when a model trained on minibatches cut from a larger tensor, unless that was dropped by hand.
steps:
  - randn: {out: w, shape: [64, 64], requires_grad: true}
  - sgd: {out: optimizer, of: w}
  - loop:
      times: 10
      steps:
        - randn: {out: rollout, shape: [16384, 64]}
        - loop:
            times: 3
            steps:
              - narrow: {out: batch, of: rollout, dim: 0, start: 4096, length: 4096}
              - clone: {out: batch, of: batch}
              - matmul: {out: loss, of: batch, other: w}
              - sum: {out: loss, of: loss}
              - backward: loss
              - step: optimizer
              - zero_grad: optimizer
    expect: {growth: 0}
  - del: [rollout, batch, loss]
    expect: {host_allocated: 16KiB}
---
name: a-layer-keeps-one-activation-and-not-every-intermediate
about: >-
  In candle#1241, the graph kept its intermediate values, and a forward pass took over twice PyTorch's memory. Each layer
  here makes three tensors of 1 MiB, and the backward pass needs only the last.
steps:
  - randn: {out: w, shape: [64, 64], requires_grad: true}
  - zeros: {out: bias, shape: [64], requires_grad: true}
  - randn: {out: h, shape: [4096, 64]}
    as: start
  - loop:
      times: 8
      steps:
        - matmul: {out: h, of: h, other: w}
        - add: {out: h, of: h, other: bias}
        - relu: {out: h, of: h}
    expect: {host_allocated: {since: start, by: {max: 8MiB}}}
  - sum: {out: h, of: h}
  - backward: h
  - del: h
    expect: {host_allocated: 33280}    # The weight's 16 KiB and the bias's 256 bytes, and a gradient for each.
