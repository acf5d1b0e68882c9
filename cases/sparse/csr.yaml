name: converting-to-csr-keeps-the-row-indices-alive
about: >-
  The column indices are a view of COO's two rows, so the result takes 88 + 1,600 + 400 bytes, which is more than COO. A
  clone drops the unused 800.
steps:
  - ones: {out: dense, shape: [10, 10]}
  - to_sparse_csr: {out: s, of: dense}
    expect: {nnz: 100, storage_nbytes: 2088}
  - col_indices: {out: columns, of: s}
    expect: {nbytes: 800, storage_nbytes: 1600}
  - clone: {out: lean, of: s}
    expect: {storage_nbytes: 1288}
---
name: coo-and-csr-share-what-they-can
steps:
  - tensor: {out: dense, values: [[0, 7, 0], [0, 0, 0], [8, 0, 9]]}
  - to_sparse: {out: coo, of: dense}
  - to_sparse_csr: {out: csr, of: coo}
    expect: {shares: [coo], host_allocated: 128}
  - crow_indices: {out: starts, of: csr}
    expect: {values: [0, 1, 1, 3], shares: [csr]}
  - col_indices: {out: columns, of: csr}
    expect: {values: [1, 0, 2], shares: [coo, csr]}
  - to_dense: {out: again, of: csr}
    expect: {values: [[0, 7, 0], [0, 0, 0], [8, 0, 9]]}
---
name: int32-indices-halve-the-cost-of-csr
about: 1,001 starts, 5,000 columns and 5,000 values, at 4 bytes each.
steps:
  - empty: {out: starts, shape: [1001], dtype: int32}
  - empty: {out: columns, shape: [5000], dtype: int32}
  - empty: {out: entries, shape: [5000]}
  - sparse_csr_tensor: {out: s, of: [starts, columns, entries], shape: [1000, 1000]}
    expect: {nnz: 5000, storage_nbytes: 44004, shares: [starts, columns, entries]}
---
name: each-layout-has-only-its-own-indices
steps:
  - ones: {out: dense, shape: [2, 2]}
  - values: {out: part, of: dense}
    expect: {error: invalid}
  - to_sparse_csr: {out: s, of: dense}
  - indices: {out: part, of: s}
    expect: {error: invalid}
