steps:
  - zeros: {out: x, shape: [3]}
    expect: {nbytes: 12}
