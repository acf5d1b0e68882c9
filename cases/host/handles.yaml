# These facts are measured by the Python targets. The reference has neither, so the cases are optional.
name: getsizeof-does-not-see-a-tensors-data
about: >-
  `sys.getsizeof` gives the size of the Python handle, which is as small for a million elements as for one. `nbytes` is
  the figure to ask for.
optional: true
steps:
  - zeros: {out: tiny, shape: [1]}
    expect: {getsizeof: {min: 16, max: 256}}
  - zeros: {out: large, shape: [1000, 1000]}
    expect: {nbytes: 4MB, getsizeof: {min: 16, max: 256}}
---
name: host-data-starts-on-a-cache-line
about: PyTorch aligns each host storage to 64 bytes. A view starts at its own first element, here 4 bytes further on.
optional: true
steps:
  # So many that they cannot all be aligned by chance.
  - {zeros: {out: a, shape: [3]}, expect: &aligned {alignment: {min: 64}}}
  - {zeros: {out: b, shape: [3]}, expect: *aligned}
  - {zeros: {out: c, shape: [5]}, expect: *aligned}
  - {zeros: {out: d, shape: [7]}, expect: *aligned}
  - {zeros: {out: e, shape: [11]}, expect: *aligned}
  - {zeros: {out: f, shape: [101]}, expect: *aligned}
  - {zeros: {out: g, shape: [1001]}, expect: *aligned}
  - {zeros: {out: h, shape: [1000001]}, expect: *aligned}
  - index: {out: tail, of: a, index: "1:"}
    expect: {alignment: 4}
