# Not built in, because it would let a user's cases through unrun.
- why: NumPy has no device, and so no allocator.
  unsupported:
    - "has no device"
    - "has no `alloc`"
    - "does not report `reserved`"
    - "does not report `allocated`"
    - "does not report `requested`"
- why: NumPy has no layers.
  unsupported: "has no `module`"
- why: NumPy has no bfloat16, no floats below 16 bits, no integers below 8 and no complex32.
  unsupported: "has no such dtype"
- why: NumPy has no channels-last format.
  unsupported: "has no channels-last"
- why: NumPy cannot allocate by strides.
  unsupported: "has no `empty_strided`"
- why: NumPy has no pinned memory.
  unsupported: "has no `pin_memory`"
- why: NumPy has no meta device.
  unsupported: "has no meta device"
- why: NumPy has no sparse tensors.
  unsupported: ["has no `to_sparse", "has no `sparse_", "has no `values`"]
- why: The adapter has none of the operations that compute and train.
  unsupported: ["has no `matmul`", "has no `copy_`", "has no `requires_grad_`"]
