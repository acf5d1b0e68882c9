# Checked with Mesa 22.3's lavapipe as the device. Another may have other dtypes, limits and alignment.
# Files under conformance/ hold the cases that were recorded from PyTorch, which `cargo xtask conformance` runs.
- why: burn's pools are its own, with their own rounding and pages, and no set capacity.
  level: exact
  step: [alloc, arange, del, empty, empty_cache, mean, ones, randn, sum, to, zeros]
  fact: [allocated, block_size, "blocks are rounded to the block size", error, reserved]
  cases:
    releases/older.yaml:
      [in-2.11-equal-free-blocks-go-to-the-lowest-address, in-2.8-an-open-interval-overwrites-the-last-bound]
    sparse/coo.yaml: [a-huge-graph-is-only-its-parts]
    allocator/caching.yaml: [freed-memory-stays-reserved, free-neighbours-merge, peaks-last-until-they-are-reset]
    allocator/corners.yaml: [a-lone-open-interval-starts-at-2-MiB, sizes-between-two-bounds-are-not-divided]
    allocator/expandable-segments.yaml:
      [an-expandable-segment-grows-in-pages, growing-requests-extend-one-segment, a-live-block-pins-only-its-pages,
       expanding-fits-what-fixed-segments-cannot, max-split-size-with-expandable-segments-grows-without-bound]
    allocator/fragmentation.yaml:
      [one-live-block-pins-its-segment, growing-requests-leave-useless-segments,
       starting-with-the-largest-request-reserves-least, a-nearly-empty-card-can-be-out-of-memory]
    allocator/max-split-size.yaml:
      [an-oversize-block-is-not-split-for-a-small-request, an-oversize-block-is-handed-over-whole,
       a-block-20-MiB-too-large-is-passed-over, non-split-rounding-widens-the-allowed-waste,
       oversize-blocks-are-released-first]
    allocator/out-of-memory.yaml:
      [a-full-card-empties-the-cache-and-retries, running-out-of-memory-is-not-fatal,
       a-request-needs-room-for-its-whole-segment]
    allocator/rounding.yaml:
      [device-blocks-round-up-to-512-bytes, the-smallest-block-is-512-bytes,
       coarse-rounding-lets-a-growing-tensor-reuse-its-block, divisions-can-differ-by-size]
    allocator/segments.yaml:
      [nothing-is-reserved-in-advance, small-blocks-share-2-MiB-segments, middling-blocks-share-20-MiB-segments,
       a-large-block-gets-a-segment-of-its-own, small-and-large-blocks-never-share-a-segment]
    allocator/ties.yaml:
      [equal-free-blocks-go-to-the-oldest-segment, the-older-rule-takes-the-lowest-address,
       within-a-segment-the-first-equal-block-wins]
    host/resident.yaml: [the-first-device-tensor-pays-for-the-libraries]
    host/storage.yaml: [host-storage-is-not-rounded]
    host/transfers.yaml: [offloading-frees-the-block-but-not-the-segment]
    conformance/allocator/default.yaml:
      [default-000, default-001, default-002, default-003, default-004, default-005, default-006, default-007,
       default-008, default-009, default-010, default-011, default-012, default-013, default-014, default-015,
       default-016, default-017, default-018, default-019, default-020, default-021, default-022, default-023,
       default-024, default-025, default-026, default-028, default-029, default-030, default-031, default-032,
       default-033, default-034, default-035, default-036, default-037, default-038, default-039]
    conformance/allocator/expandable-streams.yaml:
      [expandable-streams-000, expandable-streams-001, expandable-streams-003, expandable-streams-006,
       expandable-streams-007, expandable-streams-008, expandable-streams-009, expandable-streams-011,
       expandable-streams-013, expandable-streams-014, expandable-streams-015, expandable-streams-016,
       expandable-streams-018, expandable-streams-019, expandable-streams-021, expandable-streams-022,
       expandable-streams-023, expandable-streams-024, expandable-streams-032, expandable-streams-033,
       expandable-streams-034, expandable-streams-035, expandable-streams-037, expandable-streams-038,
       expandable-streams-039]
    conformance/allocator/expandable.yaml:
      [expandable-000, expandable-001, expandable-002, expandable-003, expandable-004, expandable-005, expandable-006,
       expandable-007, expandable-008, expandable-009, expandable-010, expandable-011, expandable-012, expandable-013,
       expandable-014, expandable-015, expandable-016, expandable-017, expandable-018, expandable-019, expandable-020,
       expandable-021, expandable-022, expandable-023, expandable-024, expandable-025, expandable-026, expandable-027,
       expandable-028, expandable-029, expandable-030, expandable-031, expandable-032, expandable-033, expandable-034,
       expandable-035, expandable-036, expandable-037, expandable-038, expandable-039]
    conformance/allocator/fraction.yaml:
      [fraction-000, fraction-001, fraction-002, fraction-003, fraction-004, fraction-005, fraction-006, fraction-007,
       fraction-008, fraction-009, fraction-010, fraction-011, fraction-012, fraction-013, fraction-014, fraction-015,
       fraction-016, fraction-017, fraction-018, fraction-019, fraction-020, fraction-021, fraction-022, fraction-023,
       fraction-024, fraction-025, fraction-026, fraction-027, fraction-028, fraction-029, fraction-030, fraction-031,
       fraction-032, fraction-033, fraction-034, fraction-035, fraction-036, fraction-037, fraction-038, fraction-039]
    conformance/allocator/max-split.yaml:
      [max-split-000, max-split-001, max-split-002, max-split-003, max-split-004, max-split-005, max-split-006,
       max-split-007, max-split-009, max-split-010, max-split-011, max-split-012, max-split-013, max-split-014,
       max-split-015, max-split-017, max-split-018, max-split-019, max-split-020, max-split-021, max-split-022,
       max-split-023, max-split-024, max-split-025, max-split-026, max-split-027, max-split-028, max-split-029,
       max-split-030, max-split-031, max-split-032, max-split-033, max-split-034, max-split-035, max-split-036,
       max-split-037, max-split-038, max-split-039]
    conformance/allocator/pressure.yaml:
      [pressure-000, pressure-001, pressure-002, pressure-003, pressure-004, pressure-005, pressure-006, pressure-007,
       pressure-008, pressure-009, pressure-010, pressure-011, pressure-012, pressure-013, pressure-014, pressure-015,
       pressure-016, pressure-017, pressure-018, pressure-019, pressure-020, pressure-021, pressure-022, pressure-023,
       pressure-024, pressure-025, pressure-026, pressure-027, pressure-028, pressure-029, pressure-030, pressure-031,
       pressure-032, pressure-033, pressure-034, pressure-035, pressure-036, pressure-037, pressure-038, pressure-039]
    conformance/allocator/rounding.yaml:
      [rounding-000, rounding-001, rounding-002, rounding-003, rounding-004, rounding-005, rounding-006, rounding-007,
       rounding-008, rounding-009, rounding-010, rounding-011, rounding-012, rounding-013, rounding-014, rounding-015,
       rounding-016, rounding-017, rounding-018, rounding-019, rounding-020, rounding-021, rounding-022, rounding-023,
       rounding-024, rounding-025, rounding-026, rounding-027, rounding-028, rounding-030, rounding-031, rounding-032,
       rounding-033, rounding-034, rounding-035, rounding-036, rounding-037, rounding-038, rounding-039]
    conformance/allocator/streams.yaml:
      [streams-002, streams-003, streams-006, streams-007, streams-008, streams-009, streams-010, streams-011,
       streams-014, streams-016, streams-019, streams-020, streams-022, streams-025, streams-026, streams-027,
       streams-028, streams-035, streams-036, streams-038, streams-039]
    conformance/questions/everyday.yaml:
      [device-blocks-round-up-to-512-bytes, large-segment-size-is-a-setting, nothing-is-reserved-in-advance]
    conformance/questions/reported.yaml: [max-split-size-with-expandable-segments-grows-without-bound]
    conformance/tensors/cuda.yaml:
      [cuda-002, cuda-004, cuda-005, cuda-008, cuda-009, cuda-011, cuda-013, cuda-014, cuda-015, cuda-019, cuda-022,
       cuda-023, cuda-025, cuda-032, cuda-034, cuda-035, cuda-038, cuda-043, cuda-047, cuda-048, cuda-049, cuda-051,
       cuda-052, cuda-056, cuda-058, cuda-059, cuda-060, cuda-061, cuda-062, cuda-067, cuda-070, cuda-071, cuda-072,
       cuda-073, cuda-076, cuda-079, cuda-080, cuda-083, cuda-084, cuda-088, cuda-089, cuda-091, cuda-092, cuda-093,
       cuda-095, cuda-098, cuda-099]
    bugs/laziness.yaml: [results-that-are-never-read-do-not-pile-up]
    training/gradients.yaml:
      [the-gradient-of-a-lookup-is-as-large-as-the-table, "a-training-loop-does-not-grow[device=cuda]"]
    training/operations.yaml:
      ["a-reduction-keeps-nothing-of-its-input[reduce=sum]", "a-reduction-keeps-nothing-of-its-input[reduce=mean]"]
    training/saved.yaml:
      ["what-an-operation-saves[it=relu]", "what-an-operation-saves[it=exp]", "what-an-operation-saves[it=gelu]",
       "what-an-operation-saves[it=layer_norm]", "what-an-operation-saves[it=add]", "what-an-operation-saves[it=mul]",
       "what-an-operation-saves[it=matmul]", "what-an-operation-saves[it=mean]"]
- why: burn takes a negative step.
  level: exact
  step: index
  fact: error
  cases:
    slices/indexing.yaml: [a-step-multiplies-the-stride]
    conformance/tensors/copies.yaml: [copies-020, copies-329]
    conformance/tensors/views.yaml: [views-052, views-208, views-378]
- why: burn gives a tensor other strides or another offset.
  level: exact
  step: [add, arange, empty, expand, flatten, gt, index, mul, narrow, reshape, to, zeros]
  fact: [contiguous, strides]
  cases:
    tensors/broadcasting.yaml: [a-result-takes-the-layout-of-its-first-operand]
    tensors/reshaping.yaml: [splitting-a-dimension-never-copies, flatten-copies-only-across-a-gap]
    tensors/sizes.yaml: [a-size-of-zero-leaves-no-data]
    conformance/tensors/copies.yaml:
      [copies-010, copies-063, copies-066, copies-068, copies-099, copies-112, copies-117, copies-119, copies-128,
       copies-160, copies-208, copies-219, copies-233, copies-242, copies-248, copies-249, copies-253, copies-267,
       copies-269, copies-291, copies-351, copies-381, copies-383]
    conformance/tensors/views.yaml:
      [views-032, views-034, views-049, views-088, views-109, views-131, views-175, views-177, views-192, views-200,
       views-227, views-231, views-232, views-245, views-262, views-268, views-276, views-280, views-292, views-302,
       views-335, views-337, views-349, views-355, views-362, views-387, views-394, views-399]
- why: burn shares a storage of no bytes where PyTorch makes a new one.
  level: exact
  step: clone
  fact: "a copy has a storage of its own"
  cases:
    conformance/tensors/copies.yaml: [copies-044]
- why: "burn does not promote: tensors must have one dtype, and a number takes the tensor's."
  step: [add, mul]
  fact: [dtype, error, strides]
  cases:
    dtypes/promotion.yaml:
      [float16-and-bfloat16-meet-in-float32, signed-and-unsigned-bytes-meet-in-int16,
       a-number-promotes-only-to-a-higher-kind]
    conformance/tensors/copies.yaml: [copies-097, copies-099, copies-166, copies-174, copies-347]
- why: burn's `clone` shares the storage, which is copied only when one of the two is changed.
  step: [add, clone, empty, index, ones, squeeze, zeros]
  fact:
    ["a copy has a storage of its own", "a view shares its base's storage", "blocks are rounded to the block size",
     error, host_allocated, reserved, rss_growth, storage_nbytes, strides]
  cases:
    host/resident.yaml: [a-host-tensor-costs-its-bytes-and-a-view-nothing]
    host/storage.yaml: [one-sample-keeps-the-whole-dataset]
    tensors/copies.yaml: [detach-shares-and-clone-copies, a-clone-of-a-transpose-is-still-transposed]
    conformance/tensors/copies.yaml:
      [copies-001, copies-008, copies-009, copies-010, copies-016, copies-038, copies-053, copies-055, copies-061,
       copies-073, copies-077, copies-105, copies-107, copies-120, copies-124, copies-135, copies-139, copies-176,
       copies-179, copies-189, copies-211, copies-212, copies-216, copies-217, copies-222, copies-229, copies-256,
       copies-283, copies-284, copies-307, copies-316, copies-322, copies-324, copies-330, copies-331, copies-334,
       copies-336, copies-338, copies-345, copies-368, copies-376, copies-382, copies-390]
    conformance/tensors/cuda.yaml:
      [cuda-004, cuda-013, cuda-014, cuda-035, cuda-047, cuda-051, cuda-056, cuda-059, cuda-062, cuda-067, cuda-071]
    conformance/tensors/views.yaml:
      [views-014, views-022, views-056, views-066, views-072, views-116, views-133, views-154, views-180, views-181,
       views-188, views-199, views-201, views-212, views-229, views-307, views-313, views-321, views-332, views-359,
       views-385]
    training/saved.yaml: [a-slice-of-a-result-keeps-all-that-its-graph-saved]
- why: On the host, `empty` writes zeros to its memory.
  step: empty
  fact: rss_growth
  cases:
    host/resident.yaml: [an-unwritten-tensor-is-not-yet-resident]
- why: The adapter opens the device as it starts, so the first tensor does not pay for that.
  step: ones
  fact: ["blocks are rounded to the block size", rss_growth]
  cases:
    host/resident.yaml: [the-first-device-tensor-pays-for-the-libraries]
- why: A tensor that is moved to the host keeps its buffer on the device.
  step: [loop, to]
  fact: [allocated, requested]
  cases:
    host/transfers.yaml: [offloading-frees-the-block-but-not-the-segment]
    bugs/copies.yaml: [a-transfer-does-not-keep-its-source]
- why: >-
    burn copies a slice that is empty or, on the device, stepped or unaligned. An integer or `None` then goes through
    `reshape`, which may copy.
  step: [empty, expand, index, narrow, ones, zeros]
  fact: ["a view shares its base's storage", "blocks are rounded to the block size", error, reserved, shares, strides]
  cases:
    host/pinned.yaml: [pinning-a-slice-copies-its-gaps-too]
    host/transfers.yaml: [fetching-a-strided-slice-takes-device-memory]
    slices/indexing.yaml:
      [a-column-is-a-stride, none-adds-a-dimension-and-an-ellipsis-skips-some, writing-to-a-slice-writes-to-its-parent]
    slices/lifetime.yaml: [slice-keeps-the-whole-storage]
    conformance/questions/everyday.yaml: [slice-keeps-the-whole-storage]
    conformance/tensors/copies.yaml:
      [copies-011, copies-013, copies-028, copies-037, copies-096, copies-115, copies-167, copies-181, copies-205,
       copies-210, copies-235, copies-265, copies-276, copies-325, copies-332, copies-375, copies-387]
    conformance/tensors/cuda.yaml:
      [cuda-002, cuda-038, cuda-043, cuda-049, cuda-079, cuda-080, cuda-083, cuda-091, cuda-093]
    conformance/tensors/views.yaml:
      [views-002, views-020, views-029, views-032, views-041, views-051, views-067, views-076, views-078, views-096,
       views-144, views-155, views-172, views-204, views-218, views-225, views-237, views-242, views-247, views-265,
       views-277, views-329, views-330, views-344, views-368, views-381, views-390]
    training/operations.yaml: [a-transposed-factor-is-not-copied-and-one-with-gaps-is]
- why: burn's count of elements wraps around past 64 bits.
  step: empty
  fact: error
  cases:
    tensors/corners.yaml: [sizes-past-64-bits-are-invalid]
- why: burn's `reshape`, which also adds and drops dimensions, copies some layouts that PyTorch views.
  step: [expand, flatten, reshape, squeeze, unsqueeze]
  fact: ["a view shares its base's storage", shares, storage_nbytes, strides]
  cases:
    tensors/reshaping.yaml: [splitting-a-dimension-never-copies, flatten-copies-only-across-a-gap]
    conformance/tensors/copies.yaml: [copies-278, copies-291]
    conformance/tensors/views.yaml:
      [views-049, views-139, views-153, views-256, views-353, views-380, views-394, views-399]
    bugs/copies.yaml: [squeezing-a-view-with-gaps-does-not-copy-it]
- why: burn refuses to squeeze a dimension whose size is not 1, where PyTorch does nothing.
  step: [arange, index, squeeze, to]
  fact: [error, strides]
  cases:
    tensors/reshaping.yaml: [size-one-dimensions-come-and-go-for-free]
    conformance/tensors/copies.yaml:
      [copies-006, copies-043, copies-134, copies-142, copies-196, copies-208, copies-242, copies-249, copies-262,
       copies-272, copies-274, copies-367]
    conformance/tensors/views.yaml:
      [views-003, views-010, views-102, views-110, views-211, views-224, views-261, views-293, views-299, views-335,
       views-337, views-367, views-377, views-392]
- why: To burn's `reshape`, which also adds dimensions, a size of 0 means the size that was there.
  step: [arange, index, reshape, stack, unsqueeze, zeros]
  fact: [error, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-063, copies-160, copies-248, copies-335]
    conformance/tensors/views.yaml: [views-001, views-192, views-363]
- why: burn returns its input from a `repeat` that adds nothing.
  step: repeat
  fact: "a copy has a storage of its own"
  cases:
    conformance/tensors/copies.yaml: [copies-149, copies-223, copies-389]
- why: On the host, selecting from bools gives a uint8 tensor.
  step: [gt, masked_select]
  fact: [dtype, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-162, copies-233, copies-273, copies-281, copies-328]
- why: burn's `expand` takes no size of 0.
  step: [arange, expand, index]
  fact: ["a view shares its base's storage", error, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-267, copies-354]
    conformance/tensors/views.yaml: [views-034, views-175, views-227, views-368]
- why: On wgpu a bool takes four bytes.
  step: [empty, ones, zeros]
  fact: ["blocks are rounded to the block size", element_size]
  cases:
    conformance/tensors/cuda.yaml:
      [cuda-003, cuda-007, cuda-015, cuda-026, cuda-058, cuda-060, cuda-082, cuda-088, cuda-092, cuda-099]
- why: burn's `clone` shares the storage, which is copied only when one of the two is changed.
  level: exact
  step: [clone, index, ones]
  fact: ["a copy has a storage of its own", "blocks are rounded to the block size", strides]
  cases:
    bugs/copies.yaml: [a-copy-survives-the-reuse-of-its-source]
    tensors/repetition.yaml: [appending-with-cat-holds-the-old-and-the-new]
    conformance/tensors/copies.yaml: [copies-070, copies-128, copies-150, copies-280, copies-342, copies-369]
    conformance/tensors/cuda.yaml: [cuda-008]
    conformance/tensors/views.yaml: [views-038, views-398]
- why: burn's pools are its own, with their own rounding and pages, and no set capacity.
  step: [del, empty_cache, ones, randn]
  fact: ["blocks are rounded to the block size", reserved]
  cases:
    bugs/copies.yaml: [random-numbers-are-made-without-a-second-buffer]
    bugs/laziness.yaml: [a-long-deferred-computation-leaves-little-behind]
    bugs/pools.yaml: [a-tiny-tensor-does-not-hold-a-freed-temporarys-block]
- why: A graph that is dropped with no backward pass keeps its tensors until some later backward pass.
  step: [clone, del, loop]
  fact: ["a copy has a storage of its own", growth, "nothing stays allocated once every name is dropped"]
  cases:
    bugs/training.yaml:
      [a-dropped-result-frees-a-wide-hidden-layer, forward-passes-with-no-backward-pass-do-not-pile-up]
    training/saved.yaml:
      [a-frozen-weight-makes-its-input-unneeded, dropout-on-the-host-saves-a-whole-number-for-each-element]
- why: >-
    burn copies a slice that is empty or, on the device, stepped or unaligned. An integer or `None` then goes through
    `reshape`, which may copy.
  level: exact
  step: index
  fact: "a view shares its base's storage"
  cases:
    slices/lifetime.yaml: [an-empty-slice-keeps-the-storage-too]
- why: "`softmax`, `dropout` and the loss are made of simpler operations, which save more than PyTorch's kernels."
  step: [clone, del, sum]
  fact: ["a copy has a storage of its own", allocated, "blocks are rounded to the block size", requested]
  cases:
    training/saved.yaml:
      ["what-an-operation-saves[it=softmax]", "what-an-operation-saves[it=dropout]",
       cross-entropy-keeps-a-copy-of-the-logits]
- why: Attention with a gradient is not fused on the host, so it keeps the scores.
  step: scaled_dot_product_attention
  fact: host_allocated
  cases:
    training/saved.yaml: [fused-attention-never-holds-the-scores]

- why: burn's tensors are values, and none is written in place.
  unsupported:
    ["has no `fill`", "has no `masked_scatter`", "has no `add_`", "has no `copy_`", "has no `mul_`", "has no `relu_`",
     "has no `exp_`"]
- why: burn keeps its layouts to itself, so it has no operation that reads or sets one.
  unsupported:
    ["has no `view`", "has no `contiguous`", "has no `as_strided`", "has no `empty_strided`",
     "unknown field `memory_format`"]
- why: burn has no `diagonal`.
  unsupported: "has no `diagonal`"
- why: burn has no tensor of 0 dimensions.
  unsupported: "no tensor of 0 dimensions"
- why: Layers are in another crate, which the adapter does not use.
  unsupported: "has no `module`"
- why: burn gives each thread a stream, and the adapter has one thread.
  unsupported: ["has no `launch`", "has no `record_stream`", "unknown field `stream`"]
- why: burn has no complex dtypes, no integers below 8 bits, and no floats below 16 bits.
  unsupported: "has no such dtype"
- why: A tensor's rank and kind are part of its type, and its sizes are unsigned, so such a step would not compile.
  unsupported: ["burn's types allow no", "invalid value: integer"]
- why: The adapter is compiled for up to 6 dimensions.
  unsupported: "over 6 dimensions"
- why: This device does not compute with 8- and 16-bit integers or with bfloat16.
  unsupported: "does not compute with"
- why: This device's largest buffer is too small. Lavapipe's has 128 MiB.
  unsupported: "no buffer so large"
- why: burn keeps no peaks, and does not count its pools as PyTorch does.
  unsupported: "does not report"
- why: burn has no pinned memory.
  unsupported: "has no `pin_memory`"
- why: burn has no meta device.
  unsupported: "has no meta device"
- why: burn has no sparse tensors.
  unsupported: ["has no `to_sparse", "has no `sparse_", "has no `values`"]
- why: Optimizers are in another crate, which the adapter does not use.
  unsupported: ["has no `sgd`", "has no `adamw`"]
- why: burn has no `no_grad`, autocast, `retain_graph`, or checkpoints of a function.
  unsupported: ["has no `no_grad`", "has no `autocast`", "has no `retain_graph`", "has no `activation_checkpoint`"]
- why: burn's `layer_norm` takes a weight, and one dimension.
  unsupported: "has no `layer_norm` but"
