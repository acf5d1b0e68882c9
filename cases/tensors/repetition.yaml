name: rebinding-a-name-does-not-grow
matrix: {device: [cpu, cuda]}
steps:
  - zeros: {out: total, shape: [1024], device: "{device}"}
  - loop:
      times: 50
      steps:
        - add: {out: total, of: total, other: 1}
    expect: {growth: 0}
---
name: appending-with-cat-holds-the-old-and-the-new
about: The last round has 10 rows and 11, beside the row that it adds.
steps:
  - zeros: {out: row, shape: [1, 256]}
  - clone: {out: all, of: row}
  - loop:
      times: 10
      steps:
        - cat: {out: all, of: [all, row]}
    expect: {growth: 8KiB, host_allocated: 12KiB, peak_host_allocated: 22KiB}
---
name: a-window-that-is-sliced-off-keeps-one-old-row
about: Each `cat` makes a new storage, so the rows that were cut off do not pile up.
steps:
  - zeros: {out: window, shape: [8, 256]}
  - zeros: {out: row, shape: [1, 256]}
    as: start
  - loop:
      times: 20
      steps:
        - cat: {out: window, of: [window, row]}
        - index: {out: window, of: window, index: "1:"}
    expect: {growth: 0, host_allocated: {since: start, by: {max: 1KiB}}}
---
name: a-result-with-no-name-counts-in-the-hosts-peak
steps:
  - zeros: {out: x, shape: [1024]}
  - add: {of: x, other: 1}
    expect: {host_allocated: 4KiB, peak_host_allocated: 8KiB}
