# Checked on PyTorch 2.8, 2.11 and 2.16. A release between two of these is taken to act like the later one.
# Files under conformance/ hold the cases that were recorded from PyTorch, which `cargo xtask conformance` runs.
- why: This PyTorch gives equal free blocks to the oldest segment, so a case of the older rule cannot run on it.
  since: "2.12"
  cases:
    allocator/ties.yaml: [the-older-rule-takes-the-lowest-address]
- why: This PyTorch has no `per_process_memory_fraction` or `large_segment_size_mb` setting.
  before: "2.9"
  cases:
    allocator/out-of-memory.yaml: [memory-fraction-caps-the-process, garbage-collection-releases-the-cache-early]
    allocator/segments.yaml: [large-segment-size-is-a-setting]
    bugs/pools.yaml:
      [a-limit-on-the-pool-releases-the-cache-before-it-refuses, a-released-block-stops-counting-towards-the-limit]
    conformance/allocator/fraction.yaml:
      [fraction-000, fraction-001, fraction-002, fraction-003, fraction-004, fraction-005, fraction-006, fraction-007,
       fraction-010, fraction-011, fraction-012, fraction-013, fraction-016, fraction-018, fraction-019, fraction-020,
       fraction-021, fraction-022, fraction-023, fraction-024, fraction-025, fraction-026, fraction-027, fraction-032,
       fraction-033, fraction-034, fraction-035, fraction-036, fraction-037, fraction-039]
    conformance/allocator/rounding.yaml:
      [rounding-001, rounding-002, rounding-003, rounding-005, rounding-006, rounding-007, rounding-008, rounding-011,
       rounding-015, rounding-016, rounding-017, rounding-018, rounding-019, rounding-022, rounding-026, rounding-029,
       rounding-036]
    conformance/questions/everyday.yaml: [large-segment-size-is-a-setting, memory-fraction-caps-the-process]
- why: In `roundup_power2_divisions` this PyTorch starts `>` one interval lower, at the last one that is named.
  level: exact
  before: "2.9"
  cases:
    allocator/corners.yaml: [a-lone-open-interval-starts-at-2-MiB]
    allocator/rounding.yaml: [divisions-can-differ-by-size]
    conformance/allocator/rounding.yaml:
      [rounding-020, rounding-023, rounding-028, rounding-031, rounding-033, rounding-034, rounding-038]
- why: &ties This PyTorch gives equal free blocks to the lowest address, where 2.16 gives them to the oldest segment.
  level: exact
  before: "2.12"
  cases:
    allocator/ties.yaml: [equal-free-blocks-go-to-the-oldest-segment]
    conformance/allocator/default.yaml: [default-035]
    conformance/allocator/fraction.yaml: [fraction-006, fraction-018]
    conformance/allocator/max-split.yaml: [max-split-003, max-split-014]
    conformance/allocator/rounding.yaml:
      [rounding-015, rounding-018, rounding-020, rounding-022, rounding-023, rounding-030]
- why: *ties
  since: "2.9"
  before: "2.12"
  cases:
    conformance/allocator/fraction.yaml: [fraction-003]
- why: >-
    This PyTorch reserves a new expandable range even for a request that no range can hold, and later blocks go there.
  level: exact
  before: "2.12"
  cases:
    allocator/corners.yaml: [a-request-larger-than-any-range-reserves-none]
- why: This PyTorch checks that a fill fits an integer dtype before it drops the fraction.
  before: "2.12"
  cases:
    tensors/corners.yaml: [a-fill-is-truncated-before-it-must-fit]
- why: This PyTorch has no kernel to copy a sub-byte dtype on the host.
  before: "2.12"
  cases:
    dtypes/sub-byte.yaml: [sub-byte-dtypes-can-only-be-moved-as-bytes]
- why: This PyTorch has no `pinned_max_round_threshold_mb` or `pinned_max_cached_size_mb` setting.
  before: "2.12"
  cases:
    host/pinned.yaml: [a-setting-stops-the-rounding-of-large-blocks, a-setting-stops-the-caching-of-large-blocks]
- why: This PyTorch goes on counting a pinned block as in use once it is freed.
  level: exact
  since: "2.9"
  before: "2.12"
  cases:
    host/pinned.yaml: [a-pinned-block-is-rounded-up-to-a-power-of-two, a-freed-pinned-block-serves-only-its-own-size]
- why: This PyTorch does not show what its graph saves on the host.
  before: "2.9"
  cases:
    training/gradients.yaml:
      [backward-frees-the-graph-unless-it-is-retained, only-leaves-keep-gradients,
       "a-training-loop-does-not-grow[device=cpu]", a-forward-pass-with-no-backward-frees-its-graph-with-its-result,
       "a-running-total-keeps-each-graph-that-has-had-no-backward-pass[loss=clone]",
       "a-running-total-keeps-each-graph-that-has-had-no-backward-pass[loss=detach]",
       an-update-with-gradients-on-chains-each-weight-to-the-last]
    training/optimizers.yaml: [an-optimizer-keeps-the-model-alive]
    training/saved.yaml:
      [a-frozen-weight-makes-its-input-unneeded, "an-in-place-relu-shares-what-the-next-layer-saves[layer=ReLU]",
       "an-in-place-relu-shares-what-the-next-layer-saves[layer=GELU]",
       dropout-on-the-host-saves-a-whole-number-for-each-element, fused-attention-never-holds-the-scores,
       a-slice-of-a-result-keeps-all-that-its-graph-saved]
    bugs/training.yaml:
      [a-dropped-result-frees-a-wide-hidden-layer, forward-passes-with-no-backward-pass-do-not-pile-up,
       training-on-minibatches-does-not-keep-their-source, a-layer-keeps-one-activation-and-not-every-intermediate]
- why: &another The case names another release of PyTorch.
  since: "2.9"
  cases:
    releases/older.yaml: [in-2.8-an-open-interval-overwrites-the-last-bound, in-2.8-a-meta-tensor-takes-no-number-past-int64]
- why: *another
  before: "2.9"
  cases: &of-2-11
    releases/older.yaml:
      [in-2.11-equal-free-blocks-go-to-the-lowest-address, in-2.11-a-hopeless-request-still-reserves-a-range,
       in-2.11-a-fill-must-fit-with-its-fraction, in-2.11-float8-overflows-to-nan]
- why: *another
  since: "2.12"
  cases: *of-2-11
