"""Trains a perceptron in each of the ways that are named, and prints what each rank holds of its weights."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import checkpoint, fsdp, pipelining
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

WIDTH = 1024
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("cpu:gloo,cuda:nccl")
me, world = dist.get_rank(), dist.get_world_size()
compiled = torch.compile if "--compile" in sys.argv else lambda model: model


def perceptron():
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))).cuda()


def grid(*names):
    return init_device_mesh("cuda", (world // 2, 2), mesh_dim_names=names)


def sharded(model, **options):
    for layer in model:
        fsdp.fully_shard(layer, **options)
    return fsdp.fully_shard(model, **options)


def split(model, mesh):
    plan = {str(place): RowwiseParallel() if place % 2 else ColwiseParallel() for place in range(4)}
    return parallelize_module(model, mesh, plan)


def train(model, optimizer=None, gathers=True):
    optimizer, forward = optimizer or torch.optim.Adam(model.parameters()), compiled(model)
    for _ in range(2):
        forward(torch.randn(8, WIDTH, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    if gathers:
        weights, state = get_state_dict(model, optimizer, options=StateDictOptions(full_state_dict=True))
        assert [tuple(weight.shape) for weight in weights.values()] == [(WIDTH, WIDTH)] * 4
        assert len(state["state"]) == 4
    return model


def wrapped(**options):
    policy = fsdp.wrap.ModuleWrapPolicy([nn.Linear])
    return fsdp.FullyShardedDataParallel(perceptron(), auto_wrap_policy=policy, use_orig_params=True, **options)


def zero():
    model = nn.parallel.DistributedDataParallel(perceptron())
    train(model, optimizer := ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam), gathers=False)
    optimizer.consolidate_state_dict()
    assert me or len(optimizer.state_dict()["state"]) == 4
    return model


def two_ways():
    mesh = grid("data", "tensor")
    return train(sharded(split(perceptron(), mesh["tensor"]), mesh=mesh["data"]))


def saved():
    model = train(sharded(perceptron()), gathers=False)
    saving = checkpoint.async_save(model.state_dict(), checkpoint_id="saved")
    dist.all_reduce(torch.ones(1, device="cuda"))
    saving.result()
    checkpoint.load(model.state_dict(), checkpoint_id="saved")
    return model


def pipeline():
    model = nn.Linear(WIDTH, WIDTH, bias=False).cuda()
    stage = pipelining.PipelineStage(compiled(model), me, world, torch.device("cuda", torch.cuda.current_device()))
    schedule = pipelining.Schedule1F1B(stage, world, loss_fn=nn.functional.mse_loss)
    for _ in range(2):
        batch = torch.randn(8 * world, WIDTH, device="cuda")
        schedule.step(*[batch] * (me == 0), target=batch if me == world - 1 else None)
    return model


WAYS = {
    "ddp": lambda: train(nn.parallel.DistributedDataParallel(perceptron(), find_unused_parameters=True)),
    "zero": zero,
    "fsdp1": lambda: train(wrapped()),
    "fsdp1-hybrid": lambda: train(
        wrapped(sharding_strategy=fsdp.ShardingStrategy.HYBRID_SHARD, device_mesh=grid("copies", "shards"))
    ),
    "fsdp1-offload": lambda: train(wrapped(cpu_offload=fsdp.CPUOffload(offload_params=True))),
    "fsdp2": lambda: train(sharded(perceptron())),
    "fsdp2-hybrid": lambda: train(sharded(perceptron(), mesh=grid("copies", "shards"))),
    "fsdp2-offload": lambda: train(sharded(perceptron(), offload_policy=fsdp.CPUOffloadPolicy())),
    "tensor": lambda: train(split(perceptron(), init_device_mesh("cuda", (world,)))),
    "two-ways": two_ways,
    "saved": saved,
    "pipeline": pipeline,
}
for way in (word for word in sys.argv[1:] if word in WAYS):
    weights = [getattr(weight, "_local_tensor", weight) for weight in WAYS[way]().parameters()]
    sys.stderr.write(f"{way} on rank {me} holds {sum(weight.nbytes for weight in weights if weight.is_cuda)}\n")
dist.destroy_process_group()
