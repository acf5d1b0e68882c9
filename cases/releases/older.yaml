# Where older releases of PyTorch differ from 2.16.
name: in-2.11-equal-free-blocks-go-to-the-lowest-address
about: The second segment lies below the first, so its tail of 12 MiB is taken and the first segment can go.
pytorch: 2.11
steps:
  - alloc: {out: early, bytes: 12MiB}
  - alloc: {out: kept, bytes: 8MiB}
  - del: early
  - alloc: {out: request, bytes: 12MiB}
  - empty_cache:
    expect: {reserved: 20MiB}
---
name: in-2.11-a-hopeless-request-still-reserves-a-range
about: The next block starts the new range, and maps two pages of 20 MiB where one more would have done.
pytorch: 2.11
device: {capacity: 256MiB, alloc_conf: "expandable_segments:True"}
steps:
  - alloc: {out: first, bytes: 70MiB}
  - alloc: {out: too_large, bytes: 400MiB}
    expect: {error: out_of_memory}
  - alloc: {out: next, bytes: 28MiB}
    expect: {block_offset: 0, reserved: 120MiB}
---
name: in-2.11-a-fill-must-fit-with-its-fraction
pytorch: 2.11
steps:
  - zeros: {out: x, shape: [2], dtype: int8}
  - fill: {of: x, value: 127.5}
    expect: {error: invalid}
---
name: in-2.11-float8-overflows-to-nan
about: 464 lies halfway to the next step, and still rounds down to the greatest number.
pytorch: 2.11
steps:
  - tensor: {out: x, values: [464, 465]}
  - to: {out: y, of: x, dtype: float8_e4m3fn}
    expect: {values: [448, .nan]}
---
name: in-2.8-an-open-interval-overwrites-the-last-bound
about: Requests from 4 to 8 MiB are divided in 2, not in 8, so 4.25 MiB becomes 6 and not 4.5.
pytorch: 2.8
device: {alloc_conf: "roundup_power2_divisions:[4:8,>:2]"}
steps:
  - alloc: {out: x, bytes: 4.25MiB}
    expect: {block_size: 6MiB}
---
name: in-2.8-a-meta-tensor-takes-no-number-past-int64
pytorch: 2.8
steps:
  - empty: {out: x, shape: [2], device: meta}
  - add: {out: y, of: x, other: 9223372036854775807}
  - add: {out: y, of: x, other: 9223372036854775808}
    expect: {error: invalid}
  - fill: {of: x, value: 9223372036854775808}
    expect: {error: invalid}
