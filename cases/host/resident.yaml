# These facts are measured on a library's process. The reference has none, so the cases are optional.
name: a-host-tensor-costs-its-bytes-and-a-view-nothing
about: >-
  Filling 128 x 3 x 256 x 256 floats makes 96 MiB resident, and so does a copy. The margin is for the library's own code,
  which is read in when it first runs.
optional: true
steps:
  - ones: {out: batch, shape: [128, 3, 256, 256]}
    expect: {nbytes: 96MiB, rss_growth: {min: 95MiB, max: 112MiB}}
  - transpose: {out: flipped, of: batch, dim0: 2, dim1: 3}
    expect: {nbytes: 96MiB, rss_growth: {max: 4MiB}}
  - clone: {out: copy, of: batch}
    expect: {rss_growth: {min: 95MiB, max: 112MiB}}
---
name: an-unwritten-tensor-is-not-yet-resident
about: The operating system gives a page when it is first written, so `empty` is cheap until the tensor is filled.
optional: true
steps:
  - empty: {out: buffer, shape: [128, 3, 256, 256]}
    expect: {host_allocated: 96MiB, rss_growth: {max: 16MiB}}
  - fill: {of: buffer, value: 1}
    expect: {rss_growth: {min: 92MiB, max: 112MiB}}
---
name: the-first-device-tensor-pays-for-the-libraries
about: >-
  One float on the device makes the process grow by megabytes, because CUDA's libraries are read in and started. A later
  tensor of 96 MiB adds almost nothing, since its data is not on the host.
optional: true
steps:
  # This reads in the code that host and device tensors share.
  - ones: {out: on_host, shape: [1]}
    expect: {rss_growth: {max: 16MiB}}
  - ones: {out: first, shape: [1], device: cuda}
    expect: {nbytes: 4, rss_growth: {min: 2MiB}}
  - ones: {out: batch, shape: [128, 3, 256, 256], device: cuda}
    expect: {nbytes: 96MiB, rss_growth: {max: 1MiB}}
