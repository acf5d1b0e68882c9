name: each-stream-has-its-own-cache
about: A freed block is reused only on the stream that allocated it.
steps:
  - alloc: {out: buffer, bytes: 64MiB}
  - del: buffer
  - alloc: {out: on_side_stream, bytes: 64MiB, stream: 1}
    expect: {allocated: 64MiB, reserved: 128MiB}
---
name: pending-work-does-not-delay-reuse-on-its-own-stream
about: A stream runs its work in order, so the next owner of the block cannot overtake the last.
steps:
  - alloc: {out: input, bytes: 64MiB}
  - launch: {stream: 0}
  - del: input
    expect: {active: 0}
  - alloc: {out: output, bytes: 64MiB}
    expect: {reserved: 64MiB}
---
name: a-recorded-block-stays-active-while-work-is-pending
about: Another stream may still read the freed block, so it is no longer allocated but cannot be reused.
steps:
  - alloc: {out: batch, bytes: 64MiB}
  - launch: {stream: 1}
  - record_stream: {of: batch, stream: 1}
  - del: batch
    expect: {allocated: 0, active: 64MiB}
  - alloc: {out: next_batch, bytes: 64MiB}
    expect: {allocated: 64MiB, active: 128MiB, reserved: 128MiB}
---
name: finished-work-is-noticed-at-the-next-allocation
about: Synchronizing frees nothing by itself. The allocator checks its waiting blocks when it is next asked for memory.
steps:
  - alloc: {out: batch, bytes: 64MiB}
  - launch: {stream: 1}
  - record_stream: {of: batch, stream: 1}
  - del: batch
  - synchronize: {stream: 1}
    expect: {active: 64MiB}
  - alloc: {out: next_batch, bytes: 64MiB}
    expect: {active: 64MiB, reserved: 64MiB}
---
name: work-queued-after-the-free-does-not-hold-the-block
about: The block waits only for what the recorded stream had queued when the tensor was freed.
steps:
  - alloc: {out: batch, bytes: 64MiB}
  - launch: {stream: 1}
  - record_stream: {of: batch, stream: 1}
  - synchronize
  - del: batch
  - launch: {stream: 1}
  - alloc: {out: next_batch, bytes: 64MiB}
    expect: {reserved: 64MiB}
---
name: emptying-the-cache-waits-for-recorded-streams
about: The allocator waits for the pending work, and can then release the block that it held.
steps:
  - alloc: {out: batch, bytes: 64MiB}
  - launch: {stream: 1}
  - record_stream: {of: batch, stream: 1}
  - del: batch
  - empty_cache:
    expect: {active: 0, reserved: 0}
---
name: a-full-card-takes-back-another-streams-cache
about: The block cannot change streams, so it goes back to the driver and is allocated again, at the cost of a retry.
device: {capacity: 100MiB}
steps:
  - alloc: {out: prefetched, bytes: 64MiB, stream: 1}
  - del: prefetched
  - alloc: {out: batch, bytes: 64MiB}
    expect: {reserved: 64MiB, device_allocs: 2, device_frees: 1, retries: 1}
