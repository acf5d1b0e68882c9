# For the observable level, with MLX built for the host. Not built in, because it would let a user's cases through unrun.
# Files under conformance/ hold the cases that were recorded from PyTorch, which `cargo xtask conformance` runs.
- why: A result that is never evaluated keeps the numbers of every step that led to it.
  step: loop
  fact: growth
  cases:
    bugs/laziness.yaml: [a-running-average-that-is-never-read-does-not-grow]
- why: MLX evaluates a long chain of deferred steps with many of their buffers alive at once.
  step: eval
  fact: peak_allocated
  cases:
    bugs/laziness.yaml: [a-long-deferred-computation-leaves-little-behind, a-deferred-chain-needs-two-buffers]
- why: "MLX promotes by its own rules: a scalar array counts in full, and a number makes bools int32."
  step: [add, mul]
  fact: dtype
  cases:
    dtypes/promotion.yaml: [a-scalar-tensor-does-not-widen-its-own-kind]
    conformance/tensors/copies.yaml: [copies-071, copies-258]
- why: "`empty` writes zeros to its memory."
  step: empty
  fact: rss_growth
  cases:
    host/resident.yaml: [an-unwritten-tensor-is-not-yet-resident]
- why: An integer index copies, and so does a slice of no elements.
  step: index
  fact: ["a view shares its base's storage", shares]
  cases:
    host/storage.yaml: [one-sample-keeps-the-whole-dataset]
    models/llama-3-8b.yaml: [the-llama-3-8b-cache-takes-128-kib-a-token]
    slices/indexing.yaml: [a-row-is-an-offset]
    slices/lifetime.yaml: [storage-goes-with-its-last-view]
    conformance/tensors/copies.yaml:
      [copies-037, copies-059, copies-087, copies-115, copies-168, copies-175, copies-181, copies-210, copies-216,
       copies-235, copies-276, copies-308, copies-327, copies-332, copies-333, copies-360, copies-372]
    conformance/tensors/cuda.yaml: [cuda-066, cuda-069, cuda-082, cuda-083, cuda-095, cuda-099]
    conformance/tensors/views.yaml:
      [views-001, views-026, views-051, views-078, views-093, views-140, views-155, views-156, views-204, views-225,
       views-277, views-321, views-329, views-351, views-380, views-388, views-390]
- why: MLX does not check an integer index, and narrows by slicing, which clamps its bounds.
  step: [index, narrow]
  fact: error
  cases:
    slices/indexing.yaml: [slices-are-clamped-and-integers-are-checked]
    slices/windows.yaml: [narrow-is-a-slice-that-checks-its-bounds]
    conformance/tensors/cuda.yaml: [cuda-035]
    conformance/tensors/views.yaml: [views-330]
- why: "`diagonal` copies."
  step: diagonal
  fact: ["a view shares its base's storage", shares]
  cases:
    slices/windows.yaml: [a-diagonal-adds-two-strides]
    conformance/tensors/copies.yaml:
      [copies-011, copies-038, copies-041, copies-051, copies-053, copies-058, copies-064, copies-066, copies-075,
       copies-081, copies-094, copies-109, copies-120, copies-129, copies-140, copies-151, copies-161, copies-180,
       copies-185, copies-207, copies-215, copies-252, copies-257, copies-283, copies-303, copies-337, copies-340,
       copies-357, copies-365, copies-388]
    conformance/tensors/cuda.yaml:
      [cuda-027, cuda-041, cuda-054, cuda-060, cuda-067, cuda-071, cuda-072, cuda-091, cuda-093, cuda-097]
    conformance/tensors/views.yaml:
      [views-016, views-017, views-044, views-054, views-077, views-079, views-090, views-108, views-114, views-125,
       views-137, views-144, views-150, views-167, views-168, views-194, views-210, views-244, views-248, views-254,
       views-259, views-284, views-289, views-296, views-298, views-311, views-316, views-326, views-327, views-332,
       views-355, views-393]
- why: "`tile` refuses a negative count even where there is nothing to repeat."
  step: repeat
  fact: error
  cases:
    tensors/corners.yaml: [repeating-nothing-takes-any-count]
- why: MLX does not skip an empty one-dimensional array when it joins.
  step: cat
  fact: error
  cases:
    tensors/joining.yaml: [cat-skips-a-one-dimensional-empty-tensor]
    conformance/tensors/copies.yaml: [copies-097]
- why: A number, such as the 1 of `ones`, takes an array of its own.
  step: [add, ge, gt, le, lt, mul, ones, zeros]
  fact: [peak_allocated, peak_host_allocated]
  cases:
    tensors/repetition.yaml: [a-result-with-no-name-counts-in-the-hosts-peak]
- why: MLX refuses to squeeze a dimension whose size is not 1, where PyTorch does nothing.
  step: squeeze
  fact: error
  cases:
    tensors/reshaping.yaml: [size-one-dimensions-come-and-go-for-free]
    conformance/tensors/copies.yaml:
      [copies-006, copies-035, copies-043, copies-055, copies-134, copies-142, copies-196, copies-208, copies-242,
       copies-249, copies-262, copies-272, copies-274, copies-296, copies-305, copies-315, copies-367, copies-384]
    conformance/tensors/cuda.yaml: [cuda-018, cuda-042, cuda-047, cuda-050, cuda-053]
    conformance/tensors/views.yaml:
      [views-003, views-010, views-020, views-034, views-102, views-110, views-224, views-227, views-261, views-293,
       views-299, views-335, views-337, views-353, views-367, views-377, views-392]
- why: MLX does not let an array with no dimensions stand for one with a single dimension.
  step: [squeeze, transpose]
  fact: error
  cases:
    conformance/tensors/copies.yaml: [copies-024, copies-085, copies-155, copies-286, copies-344]
    conformance/tensors/cuda.yaml: [cuda-068, cuda-074]
    conformance/tensors/views.yaml: [views-064, views-111, views-123, views-164, views-207, views-208, views-376]
- why: "`contiguous` copies a small view of a large buffer, to let the buffer go."
  step: contiguous
  fact: shares
  cases:
    conformance/tensors/copies.yaml: [copies-069]
- why: "`tile` leaves a broadcast unexpanded, so its result can keep a larger storage."
  step: repeat
  fact: storage_nbytes
  cases:
    conformance/tensors/copies.yaml: [copies-291, copies-363]

- why: MLX takes the gradient of a function, and keeps none on an array.
  unsupported: ["has no `requires_grad_`", "has no `autocast`"]
- why: A write gives an MLX array another buffer, so nothing is written in place.
  unsupported: ["has no `fill`", "has no `add_`", "has no `copy_`"]
- why: MLX has one memory, with no allocator to set up.
  unsupported: ["has one memory", "has no `alloc`", "has no `pin_memory`", "does not report `peak_reserved`"]
- why: The adapter builds no layers.
  unsupported: "has no `module`"
- why: MLX has no operation that makes this view or sets strides, but for an `as_strided` that may copy.
  unsupported:
    ["has no `unfold`", "has no `as_strided`", "has no `empty_strided`", "refuses to copy", "has no channels-last"]
- why: MLX has no operation whose shape depends on values.
  unsupported: "has no `masked_select`"
- why: MLX has no floats below 16 bits, no integers below 8, and only one complex dtype.
  unsupported: "has no such dtype"
- why: MLX counts a dimension's elements in 32 bits.
  unsupported: "has no sizes past"
- why: MLX has no meta device.
  unsupported: "has no meta device"
- why: MLX has no sparse tensors.
  unsupported: ["has no `to_sparse", "has no `sparse_", "has no `values`"]
