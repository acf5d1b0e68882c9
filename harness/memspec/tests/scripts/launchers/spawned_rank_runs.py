import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(me, results):
    torch.cuda.set_device(me)
    dist.init_process_group("nccl", init_method="tcp://head.invalid:1234", rank=me, world_size=2)
    kept = torch.empty((100 + 200 * me) << 20, dtype=torch.uint8, device="cuda")
    dist.barrier()
    results.put(me)


if __name__ == "__main__":
    results = mp.get_context("spawn").SimpleQueue()
    mp.spawn(work, [results], nprocs=2, join=False)
    results.get()
