name: a-full-card-empties-the-cache-and-retries
about: The cached 60 MiB are too small for the request and leave it no room, so they are released before a second try.
device: {capacity: 128MiB}
steps:
  - alloc: {out: scratch, bytes: 60MiB}
  - del: scratch
  - alloc: {out: request, bytes: 80MiB}
    expect: {reserved: 80MiB, device_frees: 1, retries: 1, ooms: 0}
---
name: running-out-of-memory-is-not-fatal
about: A refused request leaves live tensors alone, and a smaller one may still fit.
device: {capacity: 128MiB}
steps:
  - alloc: {out: weights, bytes: 80MiB}
  - alloc: {out: batch, bytes: 64MiB}
    expect: {error: out_of_memory, allocated: 80MiB, retries: 1, ooms: 1}
  - alloc: {out: batch, bytes: 32MiB}
    expect: {allocated: 112MiB, ooms: 1}
---
name: a-request-needs-room-for-its-whole-segment
about: With 16 MiB left, 2 MiB fail because they ask for a 20 MiB segment, while 16 MiB fit.
device: {capacity: 128MiB}
steps:
  - alloc: {out: weights, bytes: 112MiB}
  - alloc: {out: smaller, bytes: 2MiB}
    expect: {error: out_of_memory}
  - alloc: {out: larger, bytes: 16MiB}
    expect: {reserved: 128MiB}
---
name: memory-fraction-caps-the-process
about: Half of 1 GiB is 512 MiB, so 400 + 200 MiB are refused although the card has room.
device: {capacity: 1GiB, alloc_conf: "per_process_memory_fraction:0.5"}
steps:
  - alloc: {out: weights, bytes: 400MiB}
  - alloc: {out: batch, bytes: 200MiB}
    expect: {error: out_of_memory, reserved: 400MiB, ooms: 1}
---
name: garbage-collection-releases-the-cache-early
about: >-
  The threshold is 0.5 x 0.5 x 1024 = 256 MiB. With 300 MiB reserved, a request that misses the cache first releases
  the idle 100.
device: {capacity: 1GiB, alloc_conf: "per_process_memory_fraction:0.5,garbage_collection_threshold:0.5"}
steps:
  - alloc: {out: weights, bytes: 200MiB}
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: request, bytes: 120MiB}
    expect: {reserved: 320MiB, device_frees: 1, retries: 0}
---
name: garbage-collection-needs-a-memory-fraction
about: Without a fraction below 1 the threshold is ignored, and the idle 100 MiB stay although 300 of 512 are reserved.
device: {capacity: 512MiB, alloc_conf: "garbage_collection_threshold:0.5"}
steps:
  - alloc: {out: weights, bytes: 200MiB}
  - alloc: {out: scratch, bytes: 100MiB}
  - del: scratch
  - alloc: {out: request, bytes: 120MiB}
    expect: {reserved: 420MiB, device_frees: 0}
