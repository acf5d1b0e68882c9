- why: This PyTorch gives equal free blocks to the oldest segment, so a case of the older rule cannot run on it.
  since: "2.12"
  cases:
    allocator/ties.yaml: [the-older-rule-takes-the-lowest-address]
