"""Each collective must give what arithmetic says. The arguments are the backend and the device."""

import os
import sys

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

backend, device = sys.argv[1:]
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.empty(1, device="cuda")
dist.init_process_group(backend)
me, world = dist.get_rank(), dist.get_world_size()
everyone, total = list(range(world)), world * (world - 1) // 2
after, before = (me + 1) % world, (me - 1) % world


def row(*values):
    return torch.tensor(values, device=device)


def blank(length):
    return torch.empty(length, dtype=torch.int64, device=device)


for operation, expected in [("SUM", total), ("MAX", world - 1), ("MIN", 0), ("PRODUCT", 0)]:
    dist.all_reduce(x := row(me), getattr(dist.ReduceOp, operation))
    assert x.item() == expected, operation
dist.all_reduce(x := torch.ones(1 << 22, device=device), async_op=True).wait()
assert x[-1].item() == world
dist.reduce(x := row(me, 1), 1)
assert me != 1 or x.tolist() == [total, world]
dist.broadcast(x := row(me + 7), world - 1)
assert x.item() == world + 6

dist.all_gather(parts := [blank(1) for _ in everyone], row(me))
assert [part.item() for part in parts] == everyone
dist.all_gather_into_tensor(x := blank(world), row(me))
assert x.tolist() == everyone
dist.gather(row(me), parts := [blank(1) for _ in everyone] if me == 1 else None, 1)
assert me != 1 or [part.item() for part in parts] == everyone
dist.scatter(x := blank(1), [row(2 * other) for other in everyone] if me == 0 else None)
assert x.item() == 2 * me
dist.reduce_scatter_tensor(x := blank(1), row(*everyone) + me)
assert x.item() == world * me + total
sizes = [other + 1 for other in everyone]
dist.all_to_all_single(
    x := blank(world * (me + 1)), torch.full([sum(sizes)], me, device=device), [me + 1] * world, sizes
)
assert x.tolist() == [other for other in everyone for _ in range(me + 1)]
assert (functional.all_reduce(row(me), "sum", dist.group.WORLD) + 1).item() == total + 1

halo = row(me, -1)
for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, halo[1:], before), dist.P2POp(dist.isend, halo[:1], after)]):
    work.wait()
assert halo.tolist() == [me, before]
if me == 0:
    dist.send_object_list([{"to": "the last"}], world - 1)
if me == world - 1:
    dist.recv_object_list(objects := [None], 0)
    assert objects == [{"to": "the last"}]

dist.all_gather_object(objects := [None] * world, "x" * 2_000_000 * me)
assert [len(text) for text in objects] == [2_000_000 * other for other in everyone]
dist.broadcast_object_list(objects := [me, {"rank": me}], 1)
assert objects == [1, {"rank": 1}]
dist.scatter_object_list(objects := [None], [[other] * other for other in everyone])
assert objects == [[me] * me]

odd = dist.new_group(everyone[1:])
if me:
    dist.all_reduce(x := row(me + 1), group=odd)
    assert x.item() == total + world - 1
dist.barrier()
dist.destroy_process_group()
