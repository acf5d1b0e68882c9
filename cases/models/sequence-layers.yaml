name: gates-multiply-a-recurrent-layer
about: >-
  A plain RNN has two matrices and two biases, 128 x (64 + 128 + 2) = 24832 parameters. A GRU has three such sets and
  an LSTM four.
steps:
  - module: {out: rnn, layers: [{layer: RNN, input_size: 64, hidden_size: 128}]}
    expect: {parameters: 24832}
  - module: {out: gru, layers: [{layer: GRU, input_size: 64, hidden_size: 128}]}
    expect: {parameters: 74496}
  - module: {out: lstm, layers: [{layer: LSTM, input_size: 64, hidden_size: 128}]}
    expect: {parameters: 99328}
---
name: a-second-bidirectional-layer-reads-both-directions
about: Its input is 256 wide, so it adds 2 x 512 x (256 + 128 + 2) = 395264 parameters to the first layer's 2 x 99328.
steps:
  - module: {out: shallow, layers: [{layer: LSTM, input_size: 64, hidden_size: 128, bidirectional: true}]}
    expect: {parameters: 198656}
  - module: {out: deep, layers: [{layer: LSTM, input_size: 64, hidden_size: 128, bidirectional: true, num_layers: 2}]}
    expect: {parameters: 593920}
---
name: heads-add-no-parameters
about: >-
  Heads share out the same four projections, 4 x (512 x 512 + 512) = 1050624 parameters, so their number must divide
  the width.
steps:
  - module: {out: one_head, layers: [{layer: MultiheadAttention, embed_dim: 512, num_heads: 1}]}
    expect: {parameters: 1050624}
  - module: {out: eight_heads, layers: [{layer: MultiheadAttention, embed_dim: 512, num_heads: 8}]}
    expect: {parameters: 1050624}
  - module: {out: seven_heads, layers: [{layer: MultiheadAttention, embed_dim: 512, num_heads: 7}]}
    expect: {error: invalid}
---
name: a-decoder-layer-adds-cross-attention
about: >-
  An encoder layer is attention (1050624), a feed-forward network 2048 wide (2099712) and two norms (1024 each). A
  decoder layer has one more attention and one more norm.
steps:
  - module: {out: encoder, layers: [{layer: TransformerEncoderLayer, d_model: 512, nhead: 8}]}
    expect: {parameters: 3152384}
  - module: {out: decoder, layers: [{layer: TransformerDecoderLayer, d_model: 512, nhead: 8}]}
    expect: {parameters: 4204032}
