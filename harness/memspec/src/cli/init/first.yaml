# yaml-language-server: $schema=.schema.json
about: A small model and a batch on the GPU. Put your own here.
device: {capacity: 16GiB}
steps:
  - module:
      out: model
      device: cuda
      layers:
        - {layer: Linear, in_features: 1024, out_features: 4096}
        - {layer: Linear, in_features: 4096, out_features: 10}
    expect: {parameters: 4_239_370}
  - randn: {out: batch, shape: [256, 1024], device: cuda}
    expect: {nbytes: 1MiB, peak_reserved: {max: 64MiB}}
