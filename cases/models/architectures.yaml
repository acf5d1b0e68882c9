name: gpt-2-has-124-million-parameters
about: >-
  The embeddings have 39383808 parameters, each of 12 blocks 7087872, and the last norm 1536. The head is tied and
  adds none.
steps:
  - module:
      out: gpt2
      device: cuda
      layers:
        - {layer: Embedding, name: tokens, num_embeddings: 50257, embedding_dim: 768}
        - {layer: Embedding, num_embeddings: 1024, embedding_dim: 768}
        - repeat: 12
          layers:
            - {layer: LayerNorm, normalized_shape: 768}
            - {layer: Linear, in_features: 768, out_features: 2304}
            - {layer: Linear, in_features: 768, out_features: 768}
            - {layer: LayerNorm, normalized_shape: 768}
            - {layer: Linear, in_features: 768, out_features: 3072}
            - {layer: Linear, in_features: 3072, out_features: 768}
        - {layer: LayerNorm, normalized_shape: 768}
        - {layer: Linear, in_features: 768, out_features: 50257, bias: false, tied_to: tokens}
    expect: {parameters: 124_439_808, parameter_bytes: 497_759_232}
  - inspect:
    expect: {allocated: {min: 497_759_232, max: 512MiB}}
---
name: bert-base-has-109-million-parameters
about: The embeddings and their norm have 23837184 parameters, each of 12 encoder layers 7087872, and the pooler 590592.
steps:
  - module:
      out: bert
      layers:
        - {layer: Embedding, num_embeddings: 30522, embedding_dim: 768}
        - {layer: Embedding, num_embeddings: 512, embedding_dim: 768}
        - {layer: Embedding, num_embeddings: 2, embedding_dim: 768}
        - {layer: LayerNorm, normalized_shape: 768}
        - {repeat: 12, layer: TransformerEncoderLayer, d_model: 768, nhead: 12, dim_feedforward: 3072}
        - {layer: Linear, in_features: 768, out_features: 768}
    expect: {parameters: 109_482_240, parameter_bytes: 437_928_960}
  - inspect:
    expect: {host_allocated: 437_928_960}
---
name: resnet-50-has-25-million-parameters
about: Beside the parameters, 53 batch norms over 26560 channels keep 26560 x 8 + 53 x 8 = 212904 bytes of buffers.
steps:
  - module:
      out: resnet
      layers:
        # Stem
        - {layer: Conv2d, in_channels: 3, out_channels: 64, kernel_size: 7, bias: false}
        - {layer: BatchNorm2d, num_features: 64}
        # Stage 1: a bottleneck, its shortcut's projection, and 2 more bottlenecks
        - {layer: Conv2d, in_channels: 64, out_channels: 64, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 64}
        - {layer: Conv2d, in_channels: 64, out_channels: 64, kernel_size: 3, bias: false}
        - {layer: BatchNorm2d, num_features: 64}
        - {layer: Conv2d, in_channels: 64, out_channels: 256, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 256}
        - {layer: Conv2d, in_channels: 64, out_channels: 256, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 256}
        - repeat: 2
          layers:
            - {layer: Conv2d, in_channels: 256, out_channels: 64, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 64}
            - {layer: Conv2d, in_channels: 64, out_channels: 64, kernel_size: 3, bias: false}
            - {layer: BatchNorm2d, num_features: 64}
            - {layer: Conv2d, in_channels: 64, out_channels: 256, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 256}
        # Stage 2: a bottleneck, its shortcut's projection, and 3 more bottlenecks
        - {layer: Conv2d, in_channels: 256, out_channels: 128, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 128}
        - {layer: Conv2d, in_channels: 128, out_channels: 128, kernel_size: 3, bias: false}
        - {layer: BatchNorm2d, num_features: 128}
        - {layer: Conv2d, in_channels: 128, out_channels: 512, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 512}
        - {layer: Conv2d, in_channels: 256, out_channels: 512, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 512}
        - repeat: 3
          layers:
            - {layer: Conv2d, in_channels: 512, out_channels: 128, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 128}
            - {layer: Conv2d, in_channels: 128, out_channels: 128, kernel_size: 3, bias: false}
            - {layer: BatchNorm2d, num_features: 128}
            - {layer: Conv2d, in_channels: 128, out_channels: 512, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 512}
        # Stage 3: a bottleneck, its shortcut's projection, and 5 more bottlenecks
        - {layer: Conv2d, in_channels: 512, out_channels: 256, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 256}
        - {layer: Conv2d, in_channels: 256, out_channels: 256, kernel_size: 3, bias: false}
        - {layer: BatchNorm2d, num_features: 256}
        - {layer: Conv2d, in_channels: 256, out_channels: 1024, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 1024}
        - {layer: Conv2d, in_channels: 512, out_channels: 1024, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 1024}
        - repeat: 5
          layers:
            - {layer: Conv2d, in_channels: 1024, out_channels: 256, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 256}
            - {layer: Conv2d, in_channels: 256, out_channels: 256, kernel_size: 3, bias: false}
            - {layer: BatchNorm2d, num_features: 256}
            - {layer: Conv2d, in_channels: 256, out_channels: 1024, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 1024}
        # Stage 4: a bottleneck, its shortcut's projection, and 2 more bottlenecks
        - {layer: Conv2d, in_channels: 1024, out_channels: 512, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 512}
        - {layer: Conv2d, in_channels: 512, out_channels: 512, kernel_size: 3, bias: false}
        - {layer: BatchNorm2d, num_features: 512}
        - {layer: Conv2d, in_channels: 512, out_channels: 2048, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 2048}
        - {layer: Conv2d, in_channels: 1024, out_channels: 2048, kernel_size: 1, bias: false}
        - {layer: BatchNorm2d, num_features: 2048}
        - repeat: 2
          layers:
            - {layer: Conv2d, in_channels: 2048, out_channels: 512, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 512}
            - {layer: Conv2d, in_channels: 512, out_channels: 512, kernel_size: 3, bias: false}
            - {layer: BatchNorm2d, num_features: 512}
            - {layer: Conv2d, in_channels: 512, out_channels: 2048, kernel_size: 1, bias: false}
            - {layer: BatchNorm2d, num_features: 2048}
        # Classifier
        - {layer: Linear, in_features: 2048, out_features: 1000}
    expect: {parameters: 25_557_032, parameter_bytes: 102_228_128, buffer_bytes: 212_904}
  - inspect:
    expect: {host_allocated: 102_441_032}
