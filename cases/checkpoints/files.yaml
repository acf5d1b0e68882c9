# files/write.py writes the files, and prints the figures that are expected here.
name: a-small-model-is-mostly-file
about: >-
  Twelve weights take 48 bytes. safetensors adds a header, the older torch.save five pickles, and its zip format a
  directory and padding as well.
steps:
  - module: {out: model, layers: [{layer: Conv2d, in_channels: 3, out_channels: 3, kernel_size: 1}]}
    expect: {parameter_bytes: 48}
  - checkpoint: {path: files/conv.safetensors}
    expect: {tensors: 2, nelement: 12, nbytes: 48, storage_nbytes: 48, file_bytes: 184}
  - checkpoint: {path: files/conv-legacy.pt}
    expect: {tensors: 2, nelement: 12, nbytes: 48, storage_nbytes: 48, file_bytes: 579}
  - checkpoint: {path: files/conv.pt}
    expect: {tensors: 2, nelement: 12, nbytes: 48, storage_nbytes: 48, file_bytes: 1869}
---
name: a-small-file-takes-a-whole-block
about: >-
  The same 48 bytes, in a file of 1,869, take 4,096 on most disks. The range is wide because some file systems have
  larger blocks, and some pack or compress small files.
steps:
  - checkpoint: {path: files/conv.pt}
    expect: {nbytes: 48, file_bytes: 1869, disk_bytes: {min: 512, max: 1MiB}}
---
name: compressing-a-file-changes-only-the-file
about: PyTorch also reads an archive that another tool has deflated.
steps:
  - checkpoint: {path: files/conv-deflated.pt}
    expect: {nbytes: 48, storage_nbytes: 48, file_bytes: 1238}
---
name: a-folder-counts-its-weights-once
about: It has two shards with an index, of 216 and 172 bytes, and the same weights again in pytorch_model.bin.
steps:
  - checkpoint: {path: files/sharded}
    expect: {tensors: 4, nelement: 58, nbytes: 116, file_bytes: 388}
  - checkpoint: {path: files/sharded/model.safetensors.index.json}
    expect: {tensors: 4, nelement: 58, nbytes: 116, file_bytes: 388}
  - checkpoint: {path: files/sharded/pytorch_model.bin}
    expect: {tensors: 4, nelement: 58, nbytes: 116, file_bytes: 2585}
---
name: gguf-stores-blocks
about: 128 weights take 4 x 18 bytes as Q4_0 and 4 x 34 as Q8_0, since each block of 32 has a scale. Five floats take 20.
steps:
  - checkpoint: {path: files/blocks.gguf}
    expect: {tensors: 3, nelement: 261, nbytes: 228, storage_nbytes: 228, file_bytes: 640}
  - checkpoint: {path: files/blocks-big-endian.gguf}
    expect: {tensors: 3, nelement: 261, nbytes: 228, storage_nbytes: 228, file_bytes: 640}
---
name: a-part-of-a-split-gguf-stands-for-all
about: The two parts have 640 and 192 bytes.
steps:
  - checkpoint: {path: files/split-00001-of-00002.gguf}
    expect: {tensors: 3, nelement: 261, nbytes: 228, file_bytes: 832}
---
name: a-file-that-is-cut-short-is-invalid
about: Its header is whole, and only the last byte of data is missing.
steps:
  - checkpoint: {path: files/cut-short.safetensors}
    expect: {error: invalid}
