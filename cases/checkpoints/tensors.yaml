# files/write.py writes the files, and prints the figures that are expected here.
name: a-saved-slice-drags-its-storage-along
about: torch.save writes whole storages, so one row of 32 costs as much as all of them until it is cloned.
steps:
  - checkpoint: {path: files/slice.pt}
    expect: {nbytes: 64, storage_nbytes: 2048, file_bytes: 3547}
  - checkpoint: {path: files/slice-cloned.pt}
    expect: {nbytes: 64, storage_nbytes: 64, file_bytes: 1676}
---
name: a-tied-weight-is-saved-once
about: Seven names lead to six tensors, whether the state dict or the whole module is saved.
steps:
  - checkpoint: {path: files/tied.pt}
    expect: {tensors: 6, nelement: 57, nbytes: 232, storage_nbytes: 232}
  - checkpoint: {path: files/module.pt}
    expect: {tensors: 6, nelement: 57, nbytes: 232, storage_nbytes: 232}
---
name: a-training-checkpoint-adds-the-optimizer
about: For three parameters of 192 bytes in all, AdamW saves two moments and three counters, so 232 + 384 + 12 bytes.
steps:
  - checkpoint: {path: files/training.ckpt}
    expect: {tensors: 15, nelement: 156, nbytes: 628, storage_nbytes: 628}
---
name: a-sparse-tensor-is-its-indices-and-values
about: A 4 x 4 identity matrix takes 64 bytes when dense, but 80 as COO and 88 as CSR, whose indices are int64.
steps:
  - checkpoint: {path: files/sparse.pt}
    expect: {tensors: 5, nelement: 25, nbytes: 168, storage_nbytes: 200}
---
name: quantizing-by-channel-adds-two-tensors
about: Two matrices of 16 bytes, one of which has a float64 scale and an int64 zero point for each of its four rows.
steps:
  - checkpoint: {path: files/quantized.pt}
    expect: {tensors: 4, nelement: 40, nbytes: 96, storage_nbytes: 96}
---
name: rare-dtypes-and-subclasses-count
about: Six elements each of 1, 2, 8 and 4 bytes, and five floats in a subclass. A meta tensor has no data to save.
steps:
  - checkpoint: {path: files/rare.pt}
    expect: {tensors: 5, nelement: 29, nbytes: 110, storage_nbytes: 110}
