name: growing-batches-leave-their-segments-behind
about: No freed segment is large enough for the next batch, so three times the peak is reserved.
steps:
  - replay: {path: growing_batches.pickle}
    expect: {fits: true, peak_allocated: 78MiB, peak_reserved: 240MiB, device_allocs: 5, retries: 0}
---
name: expandable-segments-reuse-the-pages-of-shorter-batches
device: {alloc_conf: "expandable_segments:True"}
steps:
  - replay: {path: growing_batches.pickle}
    expect: {fits: true, peak_allocated: 78MiB, peak_reserved: 120MiB, device_allocs: 4}
---
name: a-small-device-pays-in-retries
about: Each longer batch fits only once the cache has been emptied.
device: {capacity: 100MiB}
steps:
  - replay: {path: growing_batches.pickle}
    expect: {fits: true, peak_reserved: 90MiB, retries: 3}
---
name: a-device-that-holds-the-peak-can-still-be-too-small
about: The 78 MiB that are live would fit, but the small blocks keep a whole segment of 20 MiB.
device: {capacity: 80MiB}
steps:
  - replay: {path: growing_batches.pickle}
    expect: {fits: false, peak_allocated: 66MiB, peak_reserved: 80MiB, retries: 3}
---
name: expandable-segments-can-fail-where-the-default-fits
about: A small block lands just past each batch, and keeps a page of 20 MiB mapped.
device: {capacity: 100MiB, alloc_conf: "expandable_segments:True"}
steps:
  - replay: {path: growing_batches.pickle}
    expect: {fits: false, peak_allocated: 66MiB, peak_reserved: 100MiB, retries: 2}
