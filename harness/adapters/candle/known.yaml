# Files under conformance/ hold the cases that were recorded from PyTorch, which `cargo xtask conformance` runs.
- why: candle gives a dimension of size 1 another stride. No element is reached through it.
  level: exact
  step: [expand, gt, index, reshape, to, unsqueeze]
  fact: strides
  cases:
    slices/indexing.yaml: [none-adds-a-dimension-and-an-ellipsis-skips-some]
    conformance/tensors/copies.yaml:
      [copies-002, copies-011, copies-022, copies-061, copies-096, copies-098, copies-103, copies-128, copies-141,
       copies-157, copies-172, copies-185, copies-190, copies-204, copies-228, copies-232, copies-239, copies-253,
       copies-274, copies-292, copies-314, copies-329, copies-351, copies-382, copies-383, copies-397]
    conformance/tensors/views.yaml:
      [views-000, views-020, views-029, views-030, views-033, views-041, views-056, views-057, views-067, views-086,
       views-091, views-092, views-096, views-111, views-122, views-153, views-159, views-166, views-173, views-200,
       views-205, views-209, views-224, views-229, views-237, views-245, views-252, views-274, views-280, views-292,
       views-309, views-316, views-320, views-324, views-325, views-349, views-358, views-359, views-377, views-386,
       views-387, views-394]
- why: candle lets a size of 0 make the strides before it 0, where PyTorch counts it as 1.
  level: exact
  step: [arange, empty, index, reshape, zeros]
  fact: strides
  cases:
    tensors/sizes.yaml: [a-size-of-zero-leaves-no-data]
    conformance/tensors/copies.yaml:
      [copies-063, copies-112, copies-119, copies-160, copies-168, copies-208, copies-242, copies-248, copies-267,
       copies-335, copies-381]
    conformance/tensors/views.yaml:
      [views-011, views-026, views-034, views-066, views-109, views-175, views-192, views-227, views-232, views-262,
       views-302, views-337]
- why: candle does not count every tensor with no elements as contiguous.
  level: exact
  step: [index, permute]
  fact: contiguous
  cases:
    conformance/tensors/copies.yaml: [copies-154, copies-181, copies-354]
    conformance/tensors/views.yaml: [views-051, views-225]
- why: candle joins tensors that are not contiguous by way of a transpose, which the result keeps.
  level: exact
  step: [cat, repeat]
  fact: strides
  cases:
    conformance/tensors/copies.yaml: [copies-052, copies-116, copies-278, copies-282]
- why: candle's arithmetic and casts give a contiguous result, whatever the layout of the inputs.
  level: exact
  step: add
  fact: strides
  cases:
    tensors/broadcasting.yaml: [a-result-takes-the-layout-of-its-first-operand]
    conformance/tensors/copies.yaml: [copies-010, copies-066]
- why: candle returns its input from arithmetic on a storage of no bytes.
  level: exact
  step: [mul, repeat]
  fact: "a copy has a storage of its own"
  cases:
    conformance/tensors/copies.yaml: [copies-045, copies-317]
- why: candle has no bool. Its comparisons give a contiguous uint8 tensor.
  step: [ge, gt, le, lt]
  fact: [contiguous, dtype, strides]
  cases:
    slices/masks.yaml: [a-comparison-makes-a-byte-for-each-element]
    conformance/tensors/copies.yaml:
      [copies-005, copies-008, copies-011, copies-014, copies-016, copies-025, copies-026, copies-027, copies-028,
       copies-030, copies-038, copies-040, copies-042, copies-053, copies-056, copies-063, copies-064, copies-069,
       copies-070, copies-077, copies-082, copies-091, copies-098, copies-099, copies-100, copies-101, copies-104,
       copies-106, copies-108, copies-118, copies-123, copies-126, copies-127, copies-130, copies-135, copies-144,
       copies-145, copies-146, copies-148, copies-149, copies-150, copies-152, copies-156, copies-157, copies-158,
       copies-159, copies-172, copies-177, copies-178, copies-181, copies-184, copies-191, copies-196, copies-201,
       copies-204, copies-205, copies-208, copies-213, copies-215, copies-216, copies-217, copies-218, copies-221,
       copies-223, copies-224, copies-228, copies-233, copies-235, copies-246, copies-251, copies-252, copies-256,
       copies-257, copies-258, copies-261, copies-265, copies-268, copies-274, copies-277, copies-278, copies-281,
       copies-284, copies-287, copies-289, copies-293, copies-300, copies-302, copies-304, copies-307, copies-314,
       copies-318, copies-319, copies-327, copies-328, copies-330, copies-331, copies-334, copies-335, copies-344,
       copies-351, copies-360, copies-367, copies-369, copies-370, copies-371, copies-379, copies-380, copies-383,
       copies-384, copies-385, copies-393, copies-394, copies-396, copies-397]
- why: candle does not let a tensor with no dimensions stand for one with a single dimension.
  step: [squeeze, transpose, unfold, unsqueeze]
  fact: [error, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-017, copies-024, copies-088, copies-155, copies-279, copies-286]
    conformance/tensors/views.yaml:
      [views-065, views-111, views-123, views-207, views-222, views-263, views-269, views-281, views-361, views-376]
- why: "candle does not promote: tensors must have one dtype, and a number takes the tensor's."
  step: [add, mul]
  fact: [dtype, error, strides]
  cases:
    dtypes/promotion.yaml:
      [the-wider-float-wins, float16-and-bfloat16-meet-in-float32, any-float-beats-any-integer,
       a-number-promotes-only-to-a-higher-kind, a-scalar-tensor-does-not-widen-its-own-kind]
    conformance/tensors/copies.yaml:
      [copies-012, copies-021, copies-066, copies-166, copies-174, copies-182, copies-194, copies-285, copies-347,
       copies-377]
- why: candle returns its input from arithmetic on no elements, and from a `repeat` that adds nothing.
  step: [add, clone, gt, repeat]
  fact: ["a copy has a storage of its own", dtype, storage_nbytes]
  cases:
    conformance/tensors/copies.yaml: [copies-097, copies-102, copies-136, copies-175, copies-308, copies-389]
- why: candle's `copy` duplicates the whole storage, and keeps a view's strides and offset.
  step: clone
  fact: [host_allocated, offset, storage_nbytes, strides]
  cases:
    host/storage.yaml: [one-sample-keeps-the-whole-dataset]
    conformance/tensors/copies.yaml: [copies-029, copies-115, copies-142, copies-324, copies-376]
    conformance/tensors/views.yaml: [views-133]
    training/saved.yaml: [a-slice-of-a-result-keeps-all-that-its-graph-saved]
- why: candle reshapes in place only what is contiguous, and copies anything else.
  step: [flatten, index, reshape]
  fact: [shares, strides]
  cases:
    tensors/reshaping.yaml: [splitting-a-dimension-never-copies, flatten-copies-only-across-a-gap]
    conformance/tensors/copies.yaml: [copies-291]
    conformance/tensors/views.yaml: [views-029, views-082, views-106, views-277]
- why: candle's count of elements wraps around past 64 bits.
  step: empty
  fact: error
  cases:
    tensors/corners.yaml: [sizes-past-64-bits-are-invalid]
- why: candle does not skip an empty one-dimensional tensor when it joins.
  step: cat
  fact: error
  cases:
    tensors/joining.yaml: [cat-skips-a-one-dimensional-empty-tensor]
- why: candle casts a number that is too large for float8 to the greatest one, as PyTorch 2.16 does.
  step: to
  fact: values
  cases:
    releases/older.yaml: [in-2.11-float8-overflows-to-nan]
- why: A result keeps every tensor of its graph, needed or not, and `backward` frees none of them.
  step: [backward, loop, matmul]
  fact: host_allocated
  cases:
    bugs/training.yaml: [a-layer-keeps-one-activation-and-not-every-intermediate]
    training/gradients.yaml: [backward-frees-the-graph-unless-it-is-retained]
    training/saved.yaml: [a-frozen-weight-makes-its-input-unneeded]
- why: "`backward` also gives gradients to inputs that need none, and `GradStore::extend` keeps them all."
  step: [backward, loop]
  fact: [growth, host_allocated]
  cases:
    training/gradients.yaml: [only-leaves-keep-gradients, "a-training-loop-does-not-grow[device=cpu]"]
- why: Attention with a gradient is not fused on the host, so it keeps the scores several times over.
  step: scaled_dot_product_attention
  fact: host_allocated
  cases:
    training/saved.yaml: [fused-attention-never-holds-the-scores]

- why: The adapter is built for the host, and candle has no caching allocator.
  unsupported:
    ["has no device", "has no `alloc`", "does not report `reserved`", "does not report `allocated`",
     "does not report `requested`"]
- why: Layers are in another crate, which the adapter does not use.
  unsupported: "has no `module`"
- why: candle has no bool, and so no masks.
  unsupported: ["has no such dtype: bool", "has no `logical_not`", "has no `masked_"]
- why: >-
    candle has no int8, uint16, uint64, sub-byte integer or complex dtypes, and computes with only one float below 16
    bits.
  unsupported: "has no such dtype"
- why: candle has no operation that makes this view or sets strides.
  unsupported:
    ["has no `view`", "has no `diagonal`", "has no `as_strided`", "has no `empty_strided`", "has no slices with a step",
     "has no channels-last"]
- why: candle's sizes are unsigned, so a negative one cannot be put to it.
  unsupported: ["has no negative sizes", "does not fit candle's types"]
- why: candle has no pinned memory.
  unsupported: "has no `pin_memory`"
- why: candle has no meta device.
  unsupported: "has no meta device"
- why: candle has no sparse tensors.
  unsupported: ["has no `to_sparse", "has no `sparse_", "has no `values`"]
- why: candle has no `no_grad`, autocast or activation checkpoints.
  unsupported: ["has no `no_grad`", "has no `autocast`", "has no `activation_checkpoint`"]
- why: candle does no arithmetic in place.
  unsupported: ["has no `add_`", "has no `mul_`", "has no `relu_`", "has no `exp_`"]
