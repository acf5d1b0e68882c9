# Files under conformance/ hold the cases that were recorded from PyTorch, which `cargo xtask conformance` runs.
- why: NumPy gives a dimension of size 1 another stride, such as 0 for a new axis. No element is reached through it.
  level: exact
  step: [add, clone, expand, gt, index, mul, reshape, to, unsqueeze, view]
  fact: strides
  cases:
    slices/indexing.yaml: [none-adds-a-dimension-and-an-ellipsis-skips-some]
    conformance/tensors/copies.yaml:
      [copies-001, copies-011, copies-030, copies-032, copies-038, copies-054, copies-062, copies-066, copies-068,
       copies-093, copies-096, copies-098, copies-113, copies-117, copies-121, copies-128, copies-141, copies-151,
       copies-157, copies-161, copies-180, copies-185, copies-190, copies-203, copies-234, copies-241, copies-243,
       copies-253, copies-305, copies-314, copies-321, copies-345, copies-351, copies-361, copies-365, copies-375,
       copies-383, copies-390, copies-397, copies-399]
    conformance/tensors/views.yaml:
      [views-006, views-024, views-027, views-028, views-030, views-032, views-041, views-049, views-057, views-060,
       views-067, views-072, views-076, views-083, views-088, views-090, views-093, views-096, views-105, views-116,
       views-118, views-130, views-131, views-138, views-148, views-153, views-159, views-166, views-170, views-172,
       views-177, views-179, views-180, views-187, views-195, views-200, views-202, views-205, views-214, views-226,
       views-238, views-242, views-245, views-246, views-250, views-253, views-257, views-268, views-274, views-276,
       views-278, views-280, views-285, views-287, views-288, views-292, views-300, views-318, views-330, views-335,
       views-344, views-349, views-355, views-357, views-358, views-359, views-379, views-380, views-381, views-387,
       views-399]
- why: NumPy gives an array with no elements other strides, mostly 0. No element is reached through them.
  level: exact
  step: [arange, empty, index, masked_select, zeros]
  fact: strides
  cases:
    tensors/sizes.yaml: [a-size-of-zero-leaves-no-data]
    conformance/tensors/copies.yaml:
      [copies-044, copies-049, copies-063, copies-082, copies-087, copies-097, copies-104, copies-112, copies-119,
       copies-160, copies-168, copies-206, copies-208, copies-224, copies-233, copies-242, copies-252, copies-269,
       copies-307, copies-312, copies-315, copies-335, copies-354, copies-357, copies-380, copies-398]
    conformance/tensors/dtypes.yaml:
      [bool, complex128, complex64, float16, float32, float64, int16, int32, int64, int8, uint16, uint32, uint64, uint8]
    conformance/tensors/views.yaml:
      [views-001, views-011, views-014, views-034, views-066, views-077, views-078, views-081, views-100, views-107,
       views-109, views-122, views-175, views-191, views-192, views-204, views-227, views-232, views-262, views-265,
       views-277, views-302, views-310, views-337, views-340, views-363, views-366]
- why: NumPy starts a view with no elements at another offset.
  level: exact
  step: [diagonal, index]
  fact: offset
  cases:
    conformance/tensors/copies.yaml:
      [copies-037, copies-100, copies-109, copies-115, copies-210, copies-214, copies-235, copies-257]
    conformance/tensors/views.yaml:
      [views-013, views-015, views-051, views-120, views-140, views-144, views-155, views-225, views-233, views-284,
       views-296, views-329]
- why: NumPy takes a negative step, and gives a negative stride.
  level: exact
  step: index
  fact: error
  cases:
    slices/indexing.yaml: [a-step-multiplies-the-stride]
    conformance/tensors/copies.yaml: [copies-020, copies-320, copies-329, copies-359, copies-363]
    conformance/tensors/views.yaml:
      [views-004, views-052, views-071, views-208, views-289, views-345, views-347, views-378, views-383]
- why: NumPy lays out a new array by its own reading of the inputs' strides, so its dimensions lie in another order.
  level: exact
  step: [add, cat, clone, stack, to]
  fact: strides
  cases:
    tensors/broadcasting.yaml: [a-result-takes-the-layout-of-its-first-operand]
    conformance/tensors/copies.yaml:
      [copies-067, copies-069, copies-080, copies-116, copies-130, copies-137, copies-149, copies-175, copies-278,
       copies-283]
    conformance/tensors/views.yaml: [views-201]
- why: NumPy views as another dtype at any offset and strides, since it counts them in bytes.
  level: exact
  step: view
  fact: error
  cases:
    dtypes/reinterpreting.yaml: [a-wider-dtype-needs-whole-aligned-elements]
    conformance/tensors/views.yaml: [views-152, views-258]
- why: NumPy's `getsizeof` includes the data of an array that owns it.
  level: exact
  step: zeros
  fact: getsizeof
  cases:
    host/handles.yaml: [getsizeof-does-not-see-a-tensors-data]
- why: NumPy takes its data from `malloc`, which aligns to 16 bytes.
  level: exact
  step: zeros
  fact: alignment
  cases:
    host/handles.yaml: [host-data-starts-on-a-cache-line]
- why: "`np.tile` returns a view of an array with no elements."
  level: exact
  step: repeat
  fact: "a copy has a storage of its own"
  cases:
    tensors/corners.yaml: [repeating-nothing-takes-any-count]
- why: NumPy refuses to squeeze a dimension whose size is not 1, where PyTorch does nothing.
  step: [arange, cat, index, squeeze]
  fact: [error, strides]
  cases:
    tensors/reshaping.yaml: [size-one-dimensions-come-and-go-for-free]
    conformance/tensors/copies.yaml:
      [copies-006, copies-024, copies-035, copies-043, copies-055, copies-084, copies-116, copies-134, copies-138,
       copies-142, copies-196, copies-208, copies-242, copies-249, copies-262, copies-272, copies-274, copies-276,
       copies-305, copies-315, copies-367, copies-384]
    conformance/tensors/views.yaml:
      [views-003, views-005, views-010, views-019, views-025, views-031, views-034, views-045, views-067, views-102,
       views-110, views-204, views-211, views-224, views-227, views-261, views-273, views-286, views-293, views-299,
       views-317, views-335, views-337, views-353, views-358, views-367, views-377, views-392]
- why: NumPy does not let an array with no dimensions stand for one with a single dimension.
  step: [transpose, unfold]
  fact: error
  cases:
    conformance/tensors/copies.yaml:
      [copies-017, copies-023, copies-026, copies-085, copies-088, copies-155, copies-286]
    conformance/tensors/views.yaml:
      [views-040, views-065, views-111, views-112, views-123, views-164, views-207, views-222, views-234, views-263,
       views-264, views-275, views-320, views-346, views-356, views-361, views-376, views-391]
- why: NumPy promotes by its own rules. An integer with a float gives a float wide enough for both, often float64.
  step: [add, arange, diagonal, gt, index, mul]
  fact: [dtype, offset, strides]
  cases:
    dtypes/promotion.yaml:
      [any-float-beats-any-integer, a-number-promotes-only-to-a-higher-kind,
       a-scalar-tensor-does-not-widen-its-own-kind]
    conformance/tensors/copies.yaml:
      [copies-021, copies-034, copies-095, copies-097, copies-121, copies-157, copies-161, copies-166, copies-174,
       copies-182, copies-194, copies-207, copies-257, copies-260, copies-269, copies-314, copies-347, copies-353,
       copies-392]
- why: NumPy's broadcast and diagonal views are read-only.
  step: [arange, expand, fill, index, unsqueeze]
  fact: [error, offset, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-032, copies-072, copies-170]
    conformance/tensors/views.yaml:
      [views-006, views-015, views-046, views-093, views-130, views-189, views-194, views-195, views-218, views-279,
       views-295, views-302, views-304, views-306, views-362]
- why: NumPy takes an integer mask as positions, and selects from any dtype.
  step: masked_select
  fact: error
  cases:
    slices/masks.yaml: [a-mask-must-be-boolean]
    tensors/corners.yaml: [selecting-nothing-needs-no-kernel]
- why: NumPy narrows by slicing, which clamps its bounds.
  step: [index, narrow]
  fact: [error, offset, strides]
  cases:
    slices/windows.yaml: [narrow-is-a-slice-that-checks-its-bounds]
    conformance/tensors/copies.yaml: [copies-037]
    conformance/tensors/views.yaml: [views-076, views-365, views-387]
- why: NumPy does not skip an empty one-dimensional array when it joins.
  step: cat
  fact: error
  cases:
    tensors/joining.yaml: [cat-skips-a-one-dimensional-empty-tensor]
- why: NumPy orders a new array's dimensions otherwise, and so differs in whether `contiguous` has to copy it.
  step: [contiguous, to]
  fact: [shares, strides]
  cases:
    conformance/tensors/copies.yaml: [copies-069]
- why: NumPy drops a fill's fraction before it checks that the number fits, as PyTorch 2.16 does.
  step: fill
  fact: error
  cases:
    releases/older.yaml: [in-2.11-a-fill-must-fit-with-its-fraction]
