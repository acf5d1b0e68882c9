name: data-is-nelement-times-element-size
about: The data takes nelement x element_size bytes, here 32768 x 8, whatever getsizeof says of the handle.
steps:
  - zeros: {out: image, shape: [1, 1, 128, 256], dtype: float64}
    expect: {nelement: 32768, element_size: 8, nbytes: 256KiB, storage_nbytes: 256KiB}
  - zeros: {out: batch, shape: [4, 1, 128, 256], dtype: float64}
    expect: {nelement: 131072, nbytes: 1MiB}
---
name: contents-do-not-change-the-size
about: A dense tensor stores every element, so zeros take as much room as noise.
steps:
  - zeros: {out: blank, shape: [512, 512]}
    expect: {storage_nbytes: 1MiB}
  - randn: {out: noise, shape: [512, 512]}
    expect: {storage_nbytes: 1MiB}
---
name: a-scalar-has-one-element
about: A tensor with no dimensions holds one element, because the product of no sizes is 1.
steps:
  - ones: {out: loss, shape: []}
    expect: {strides: [], nelement: 1, nbytes: 4, values: [1]}
  - unsqueeze: {out: losses, of: loss, dim: 0}
    expect: {shape: [1], nbytes: 4, shares: [loss]}
---
name: a-size-of-zero-leaves-no-data
about: One dimension of size 0 empties the tensor. Strides are still computed, with that size counted as 1.
steps:
  - empty: {out: no_boxes, shape: [8, 0, 4]}
    expect: {strides: [4, 4, 1], nelement: 0, storage_nbytes: 0, contiguous: true}
  - empty: {out: on_device, shape: [8, 0, 4], device: cuda}
    expect: {allocated: 0, reserved: 0}
---
name: impossible-shapes-are-refused
about: A size cannot be negative, and the bytes must fit a signed 64-bit integer, which 2^31 x 2^31 x 4 does not.
steps:
  - empty: {out: negative, shape: [3, -1]}
    expect: {error: invalid}
  - empty: {out: overflowing, shape: [2147483648, 2147483648]}
    expect: {error: invalid}
