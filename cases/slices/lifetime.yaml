name: slice-keeps-the-whole-storage
about: A slice holds on to all of its parent's memory until it is cloned.
steps:
  - zeros: {out: table, shape: [1024, 1024], device: cuda}
  - index: {out: head, of: table, index: ":1, :10"}
    expect: {nbytes: 40, storage_nbytes: 4MiB, shares: [table]}
  - del: table
    expect: {allocated: 4MiB}
  - clone: {out: head, of: head}
    expect: {storage_nbytes: 40, shares: [], allocated: 512}
---
name: storage-goes-with-its-last-view
about: All views own the storage equally, and the tensor that made it has no special standing.
steps:
  - zeros: {out: fused, shape: [2, 1024, 1024], device: cuda}
  - index: {out: keys, of: fused, index: "0"}
  - index: {out: queries, of: fused, index: "1"}
  - del: [fused, keys]
    expect: {allocated: 8MiB}
  - del: queries
    expect: {allocated: 0}
---
name: contiguous-does-not-free-the-parent
about: Leading rows are contiguous already, so no copy is made and the whole storage stays.
steps:
  - zeros: {out: batch, shape: [1024, 1024], device: cuda}
  - index: {out: batch, of: batch, index: ":8"}
  - contiguous: {out: batch, of: batch}
    expect: {nbytes: 32KiB, storage_nbytes: 4MiB, allocated: 4MiB}
---
name: an-empty-slice-keeps-the-storage-too
about: A view refers to its storage even when it selects no element.
steps:
  - zeros: {out: cache, shape: [1024, 1024], device: cuda}
  - index: {out: cache, of: cache, index: ":0"}
    expect: {nbytes: 0, storage_nbytes: 4MiB, allocated: 4MiB}
