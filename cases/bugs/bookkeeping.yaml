# Patterns of public bugs that leaked a library's own objects, and no tensor's bytes. Only resident memory shows those.
name: the-nodes-of-a-graph-go-with-their-tensors
about: In burn#2333, each round of training left a few small nodes on the heap. At 100 bytes a round, this loop would gain 500,000.
optional: true
steps:
  - ones: {out: w, shape: [4, 4], requires_grad: true}
  - loop:
      times: 5000
      steps:
        - sum: {out: loss, of: w}
        - backward: loss
    expect: {growth: 0, rss_growth: {max: 384KiB}}
---
name: inference-on-the-same-input-leaves-no-objects
about: In tinygrad#9351, each call of a model on the same input left Python objects behind.
optional: true
steps:
  - ones: {out: x, shape: [1, 16]}
  - ones: {out: w, shape: [16, 16]}
  - loop:
      times: 5000
      steps:
        - matmul: {out: y, of: x, other: w}
    expect: {growth: 0, rss_growth: {max: 384KiB}}
