name: moving-to-the-device-leaves-the-host-copy
about: A transfer is a copy, and the original stays for as long as a name refers to it.
steps:
  - zeros: {out: batch, shape: [1024, 1024]}
  - to: {out: moved, of: batch, device: cuda}
    expect: {shares: [], host_allocated: 4MiB, allocated: 4MiB}
  - del: batch
    expect: {host_allocated: 0, allocated: 4MiB}
---
name: offloading-frees-the-block-but-not-the-segment
about: The block returns to the allocator's cache, so other processes see no more free memory than before.
steps:
  - zeros: {out: state, shape: [4096, 1024], device: cuda}
  - to: {out: state, of: state, device: cpu}
    expect: {host_allocated: 16MiB, allocated: 0, reserved: 16MiB}
---
name: moving-a-slice-moves-only-its-elements
about: The copy gets a storage of its own size and leaves the rest of the parent behind.
steps:
  - zeros: {out: dataset, shape: [4096, 1024]}
  - index: {out: batch, of: dataset, index: "64:96"}
  - to: {out: batch, of: batch, device: cuda}
    expect: {offset: 0, storage_nbytes: 128KiB, allocated: 128KiB}
---
name: a-cast-on-the-way-to-the-device-happens-on-the-host
about: One call that moves and casts never puts the float32 data on the device. Two calls peak at 8 + 4 = 12 MiB.
steps:
  - zeros: {out: weights, shape: [2048, 1024]}
  - to: {out: moved, of: weights, device: cuda, dtype: float16}
    expect: {peak_allocated: 4MiB}
  - del: moved
  - to: {out: moved, of: weights, device: cuda}
  - to: {out: moved, of: moved, dtype: float16}
    expect: {allocated: 4MiB, peak_allocated: 12MiB}
---
name: fetching-a-strided-slice-takes-device-memory
about: A transfer moves one run of bytes, so the 4 MiB slice is first packed into a temporary on the device.
steps:
  - zeros: {out: outputs, shape: [1024, 2048], device: cuda}
  - index: {out: even, of: outputs, index: ":, ::2"}
  - to: {out: fetched, of: even, device: cpu}
    expect: {host_allocated: 4MiB, allocated: 8MiB, peak_allocated: 12MiB}
---
name: only-a-scalar-crosses-devices-unasked
about: A host tensor with no dimensions is passed to the kernel as a number. Any other must be moved first.
steps:
  - zeros: {out: logits, shape: [128], device: cuda}
  - ones: {out: temperature, shape: []}
  - mul: {out: scaled, of: logits, other: temperature}
    expect: {allocated: 1024, host_allocated: 4}
  - ones: {out: bias, shape: [128]}
  - add: {out: shifted, of: logits, other: bias}
    expect: {error: invalid}
