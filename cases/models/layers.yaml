name: a-linear-layer-is-a-matrix-and-a-bias
about: The weight has 768 x 3072 = 2359296 elements, and the bias one for each of the 3072 outputs.
steps:
  - module: {out: biased, layers: [{layer: Linear, in_features: 768, out_features: 3072}]}
    expect: {parameters: 2362368}
  - module: {out: unbiased, layers: [{layer: Linear, in_features: 768, out_features: 3072, bias: false}]}
    expect: {parameters: 2359296, parameter_bytes: 9MiB}
---
name: a-convolution-has-a-kernel-for-each-pair-of-channels
about: The image size plays no part. There are 16 x 32 kernels of 3, 9 or 27 elements, and 32 biases.
steps:
  - module: {out: audio, layers: [{layer: Conv1d, in_channels: 16, out_channels: 32, kernel_size: 3}]}
    expect: {parameters: 1568}
  - module: {out: image, layers: [{layer: Conv2d, in_channels: 16, out_channels: 32, kernel_size: 3}]}
    expect: {parameters: 4640}
  - module: {out: upsample, layers: [{layer: ConvTranspose2d, in_channels: 16, out_channels: 32, kernel_size: 3}]}
    expect: {parameters: 4640}
  - module: {out: video, layers: [{layer: Conv3d, in_channels: 16, out_channels: 32, kernel_size: 3}]}
    expect: {parameters: 13856}
---
name: groups-divide-the-weights-of-a-convolution
about: >-
  Each output sees only the inputs of its group, which leaves 64 x 9 + 64 = 640 parameters. The groups must divide the
  channels.
steps:
  - module: {out: depthwise, layers: [{layer: Conv2d, in_channels: 64, out_channels: 64, kernel_size: 3, groups: 64}]}
    expect: {parameters: 640}
  - module: {out: uneven, layers: [{layer: Conv2d, in_channels: 64, out_channels: 64, kernel_size: 3, groups: 3}]}
    expect: {error: invalid}
---
name: a-norm-has-one-or-two-parameters-for-each-feature
about: Layer norm and group norm learn a scale and a shift. RMS norm learns only the scale.
steps:
  - module: {out: layer_norm, layers: [{layer: LayerNorm, normalized_shape: 512}]}
    expect: {parameters: 1024}
  - module: {out: group_norm, layers: [{layer: GroupNorm, num_groups: 32, num_channels: 512}]}
    expect: {parameters: 1024}
  - module: {out: rms_norm, layers: [{layer: RMSNorm, normalized_shape: 512}]}
    expect: {parameters: 512}
---
name: batch-norm-keeps-buffers-beside-its-parameters
about: >-
  The running mean and variance and an int64 batch counter take 2 x 64 x 4 + 8 = 520 bytes that a parameter count
  misses.
steps:
  - module: {out: tracking, layers: [{layer: BatchNorm2d, num_features: 64}]}
    expect: {parameter_bytes: 512, buffer_bytes: 520}
  - module: {out: stateless, layers: [{layer: BatchNorm2d, num_features: 64, track_running_stats: false}]}
    expect: {parameter_bytes: 512, buffer_bytes: 0}
