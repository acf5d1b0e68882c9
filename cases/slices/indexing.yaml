name: a-row-is-an-offset
about: An integer index drops its dimension and moves the start, here by 2 x 4 elements.
steps:
  - arange: {out: table, shape: [3, 4]}
  - index: {out: last_row, of: table, index: "-1"}
    expect: {shape: [4], offset: 8, contiguous: true, shares: [table], values: [8, 9, 10, 11]}
---
name: a-column-is-a-stride
about: The elements of a column lie a whole row apart.
steps:
  - arange: {out: table, shape: [3, 4]}
  - index: {out: column, of: table, index: ":, 1"}
    expect: {strides: [4], offset: 1, contiguous: false, values: [1, 5, 9]}
---
name: a-step-multiplies-the-stride
about: Taking every third element triples the stride. Strides are never negative, so a slice cannot run backwards.
steps:
  - arange: {out: samples, shape: [10]}
  - index: {out: sparse, of: samples, index: "1::3"}
    expect: {strides: [3], offset: 1, values: [1, 4, 7]}
  - index: {out: reversed, of: samples, index: "::-1"}
    expect: {error: invalid}
---
name: none-adds-a-dimension-and-an-ellipsis-skips-some
about: Both are part of basic indexing, which always gives a view.
steps:
  - zeros: {out: image, shape: [32, 32, 3]}
  - index: {out: green, of: image, index: "None, ..., 1"}
    expect: {shape: [1, 32, 32], strides: [3072, 96, 3], offset: 1, shares: [image]}
---
name: slices-are-clamped-and-integers-are-checked
about: As with a Python list, a slice stops at the end and an integer past the end is an error.
steps:
  - arange: {out: samples, shape: [4]}
  - index: {out: tail, of: samples, index: "2:100"}
    expect: {values: [2, 3]}
  - index: {out: missing, of: samples, index: "4"}
    expect: {error: invalid}
---
name: writing-to-a-slice-writes-to-its-parent
about: A slice has no data of its own.
steps:
  - zeros: {out: table, shape: [2, 3]}
  - index: {out: column, of: table, index: ":, 1"}
  - fill: {of: column, value: 9}
  - inspect: table
    expect: {values: [0, 9, 0, 0, 9, 0]}
