name: host-storage-is-not-rounded
about: A host storage counts exactly the bytes asked for, where the device rounds up to 512.
steps:
  - zeros: {out: on_host, shape: [3]}
    expect: {host_allocated: 12, allocated: 0}
  - zeros: {out: on_device, shape: [3], device: cuda}
    expect: {host_allocated: 12, allocated: 512}
---
name: shared-storage-counts-once
about: Adding up nbytes over these three tensors gives 4 + 4 + 32 = 40 MiB, but they are views of one storage.
steps:
  - zeros: {out: matrix, shape: [1024, 1024]}
  - transpose: {out: flipped, of: matrix, dim0: 0, dim1: 1}
  - expand: {out: batch, of: matrix, shape: [8, 1024, 1024]}
    expect: {nbytes: 32MiB, host_allocated: 4MiB}
---
name: one-sample-keeps-the-whole-dataset
about: A host storage lives until its last view goes, so a sample that is kept should be cloned.
steps:
  - zeros: {out: dataset, shape: [4096, 1024]}
  - index: {out: sample, of: dataset, index: "7"}
  - del: dataset
    expect: {host_allocated: 16MiB}
  - clone: {out: sample, of: sample}
    expect: {host_allocated: 4KiB}
  - del: sample
    expect: {host_allocated: 0}
---
name: a-module-holds-its-parameters-and-buffers
about: Batch norm keeps two parameter vectors, two running vectors and an int64 counter, 4 x 256 x 4 + 8 = 4104 bytes.
steps:
  - module: {out: norm, layers: [{layer: BatchNorm1d, num_features: 256}]}
    expect: {host_allocated: 4104}
  - del: norm
    expect: {host_allocated: 0}
