name: an-entry-of-a-matrix-takes-20-bytes
about: Two int64 indices and a float32. With one element in 100 set, 400 x 20 bytes stand for 160,000.
steps:
  - zeros: {out: dense, shape: [200, 200]}
  - index: {out: grid, of: dense, index: "::10, ::10"}
  - fill: {of: grid, value: 1}
  - to_sparse: {out: s, of: dense}
    expect: {shape: [200, 200], nnz: 400, nbytes: 160000, storage_nbytes: 8000, shares: []}
---
name: a-full-matrix-grows-fivefold
steps:
  - ones: {out: dense, shape: [100, 100]}
  - to_sparse: {out: s, of: dense}
    expect: {nnz: 10000, storage_nbytes: 200000}
---
name: the-parts-list-the-entries-in-order
steps:
  - tensor: {out: dense, values: [[0, 7, 0], [8, 0, 9]]}
  - to_sparse: {out: s, of: dense}
  - indices: {out: places, of: s}
    expect: {dtype: int64, values: [[0, 1, 1], [1, 0, 2]], shares: [s]}
  - values: {out: entries, of: s}
    expect: {values: [7, 8, 9], shares: [s]}
  - fill: {of: entries, value: 1}
  - to_dense: {out: pattern, of: s}
    expect: {values: [[0, 1, 0], [1, 0, 1]], shares: []}
---
name: the-values-keep-the-indices-alive
about: They are a view of the whole sparse tensor, so 1,600 bytes of indices stay until the 400 of values are detached.
steps:
  - ones: {out: s, shape: [10, 10]}
  - to_sparse: {out: s, of: s}
  - values: {out: entries, of: s}
  - del: s
    expect: {host_allocated: 2000}
  - detach: {out: entries, of: entries}
    expect: {host_allocated: 400}
---
name: sparse-rows-take-one-index-each
about: This is the form of an embedding's sparse gradient. Two rows of 64 take 2 x (8 + 256) bytes.
steps:
  - zeros: {out: gradient, shape: [100, 64]}
  - index: {out: touched, of: gradient, index: "::50"}
  - fill: {of: touched, value: 1}
  - to_sparse: {out: s, of: gradient, sparse_dim: 1}
    expect: {nnz: 2, storage_nbytes: 528}
---
name: a-huge-graph-is-only-its-parts
about: The constructor copies nothing. Dense, the matrix would take 4 TB.
steps:
  - empty: {out: edges, shape: [2, 1e6], dtype: int64, device: cuda}
  - empty: {out: weights, shape: [1e6], device: cuda}
  - sparse_coo_tensor: {out: graph, of: [edges, weights], shape: [1e6, 1e6]}
    expect: {nnz: 1e6, nbytes: 4 TB, storage_nbytes: 20 MB, shares: [edges, weights]}
  - del: [edges, weights]
    expect: {requested: 20 MB}
---
name: coalescing-keeps-room-for-the-repeats
about: Four entries become two, on new storages that are as large as the old.
steps:
  - tensor: {out: places, values: [[3, 1, 3, 3]], dtype: int64}
  - ones: {out: entries, shape: [4]}
  - sparse_coo_tensor: {out: s, of: [places, entries], shape: [5]}
  - indices: {out: i, of: s}
    expect: {error: invalid}
  - coalesce: {out: s, of: s}
    expect: {nnz: 2, storage_nbytes: 48, shares: []}
  - indices: {out: i, of: s}
    expect: {values: [[1, 3]]}
---
name: a-cast-copies-the-indices-too
about: On the device each part takes a block of its own.
steps:
  - ones: {out: dense, shape: [3, 3]}
  - to_sparse: {out: s, of: dense}
  - to: {out: s, of: s, device: cuda}
    expect: {storage_nbytes: 180, allocated: 1024}
  - to: {out: half, of: s, dtype: float16}
    expect: {storage_nbytes: 162, shares: [], allocated: 2048}
