- why: The toy has few operations.
  unsupported: the toy cannot do
- why: The toy counts no memory but that of its arrays.
  unsupported: the target does not report
