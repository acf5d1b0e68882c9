"""Runs with no probe, as rank 1 of 4 on a machine of four cards, of which it sees three."""

import ctypes
import os

import pynvml as nvml
import torch
import torch.distributed as dist

FIRST, FURTHER = 300 << 20, 100 << 20
os.environ["MEMSPEC_SIMGPU_COMMUNICATION"], os.environ["MEMSPEC_SIMGPU_COMMUNICATION_EACH"] = str(FIRST), str(FURTHER)
simulation = ctypes.CDLL(os.environ["MEMSPEC_SIMGPU"])
nvml.nvmlInit()
assert nvml.nvmlDeviceGetCount() == 1
os.environ["MEMSPEC_SIMGPU_CARDS"], os.environ["CUDA_VISIBLE_DEVICES"] = "4", "3,1,0"
assert (nvml.nvmlDeviceGetCount(), torch.cuda.device_count()) == (4, 3)


def contexts():
    return [torch._C._cuda_hasPrimaryContext(ordinal) for ordinal in range(3)]


def outside(ordinal):
    """What the card has lost to anything but the allocator."""
    return whole - torch.cuda.mem_get_info(ordinal)[0] - torch.cuda.memory_reserved(ordinal)


torch.cuda.set_device(2)
whole = torch.cuda.mem_get_info()[0]
layer = torch.nn.Conv2d(8, 8, 3).cuda()
layer(torch.ones(2, 8, 16, 16, device="cuda")).sum().backward()
torch.ones(8, pin_memory=True).cuda(non_blocking=True)
for ordinal, index in enumerate((3, 1, 0)):
    card, properties = nvml.nvmlDeviceGetHandleByIndex(index), torch.cuda.get_device_properties(ordinal)
    assert nvml.nvmlDeviceGetUUID(card) == f"GPU-{properties.uuid}"
    assert nvml.nvmlDeviceGetPciInfo(card).bus == properties.pci_bus_id == index
assert contexts() == [False, False, True]


class Store(dist.Store):
    """Has whatever is asked of it."""

    def get(self, key):
        return bytes(128)

    def set(self, key, value):
        pass

    def add(self, key, value):
        return 4

    def wait(self, *_):
        pass

    def check(self, keys):
        return False

    def clone(self):
        return self


store = Store()
dist.init_process_group("nccl", store=store, rank=1, world_size=4, device_id=torch.device("cuda:2"))
part, parts = torch.ones(8, device="cuda"), torch.ones(32, device="cuda")
assert outside(2) == 0
dist.all_reduce(part)
assert outside(2) == FIRST
addresses, kernels = (ctypes.c_uint64 * 8)(), ctypes.c_uint64.in_dll(simulation, "memspec_sim_foreign_kernels")
since = ctypes.c_uint64(kernels.value)
dist.broadcast(part, 1)
dist.reduce(part, 0)
dist.reduce_scatter_tensor(part, parts)
dist.all_gather_into_tensor(parts, part)
assert addresses[: simulation.memspec_sim_written(since, addresses, 8)] == [parts.data_ptr(), part.data_ptr()]
dist.all_reduce(part, dist._make_nccl_premul_sum(0.5))
dist.all_to_all_single(torch.empty_like(parts), parts)
dist.all_gather(list(parts.chunk(4)), part)
dist.gather(part, list(parts.chunk(4)), 1)
dist.scatter(part, src=0)
dist.batch_isend_irecv([dist.P2POp(dist.isend, part, 2), dist.P2POp(dist.irecv, parts, 0)])[0].wait()
dist.barrier()
simulation.memspec_sim_next_split(2, 0)
pair = dist.split_group(split_ranks=[[1, 3], [0, 2]])
dist.all_reduce(part, group=pair)
assert (pair.size(), pair.rank(), outside(2)) == (2, 0, FIRST + FURTHER)
dist.destroy_process_group()
assert (outside(2), contexts()) == (0, [False, False, True])

simulation.memspec_sim_occupy(1, ctypes.c_uint64(5 << 20))
assert (outside(1), contexts()) == (5 << 20, [False, True, True])
copies = [part.to(ordinal) for ordinal in range(3)]
torch.cuda.nccl.all_reduce(copies)
assert [outside(ordinal) for ordinal in range(3)] == [FIRST, FIRST + (5 << 20), FIRST]
print("all held")
