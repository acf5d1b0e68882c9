"""Measures the allocator from the moment that CUDA starts, and ends the run where the simulation cannot follow."""

import collections
import functools
import os
import pickle
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import dispatch, journal, reads, runtime, sites
from .mirror import C

# The peaks come from the allocator's counters, whatever the trace keeps.
MAX_EVENTS = 500_000
FEATURES = {
    r"Capture|Graph": "CUDA graphs",
    r"MallocAsync|MemPool": "the cudaMallocAsync allocator",
    r"^nccl": "a distributed job",
    r"^cudnn.*(RNN|Dropout)": "cuDNN's recurrent layers",
}
COUNTERS = {
    "device_allocs": "num_device_alloc",
    "device_frees": "num_device_free",
    "retries": "num_alloc_retries",
    "ooms": "num_ooms",
}

# What the script has reset.
_earlier: collections.Counter[str] = collections.Counter()
_steps: collections.Counter[int] = collections.Counter()


def install() -> None:
    if torch.version.cuda:
        runtime.observe(_observe)
        torch.cuda._lazy_call(_start)


def _start() -> None:
    if (backend := torch.cuda.get_allocator_backend()) != "native":
        journal.stop(f"the {backend} allocator is not simulated")
    torch.cuda.memory._record_memory_history(context="alloc", stacks="python", max_entries=MAX_EVENTS)
    journal.meters[os.getpid()] = _measure
    dispatch.install()
    reads.install()
    # The script may not stop the recording, nor lose a peak by resetting it.
    C._cuda_record_memory_history = C._cuda_record_memory_history_legacy = lambda *_, **__: None
    for name in ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"):
        _before(name, lambda now: {peak: now[peak] for peak in ("peak_allocated", "peak_reserved")})
    for name in ("_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats"):
        _before(name, lambda now: {counter: now[counter] for counter in COUNTERS})
    if journal.SETTINGS["steps"]:
        register_optimizer_step_post_hook(_count_step)


def _before(name: str, kept: Callable[[dict[str, int]], dict[str, int]]) -> None:
    def resetting(reset: Callable[..., None], *arguments: Any) -> None:
        dict.update(_earlier, kept(_figures()))
        reset(*arguments)

    if hasattr(C, name):
        setattr(C, name, functools.partial(resetting, getattr(C, name)))


def _count_step(optimizer: object, *_: Any) -> None:
    _steps[id(optimizer)] += 1
    if (steps := _steps[id(optimizer)]) >= journal.SETTINGS["steps"]:
        journal.assumptions[f"what follows optimizer step {steps}, where the run was ended, takes no more"] = None
        journal.stop(None)


def _observe(event: int, call: bytes, address: int, size: int) -> None:
    name = call.decode()
    if event == runtime.Event.READ:
        dispatch.answer_read(address, size)
    elif event == runtime.Event.WORKSPACE:
        journal.workspaces["batch normalisation" if "Batch" in name else dispatch.cudnn_work()] = None
    elif event == runtime.Event.REFUSAL:
        feature = next((f"{words} ({name})" for pattern, words in FEATURES.items() if re.search(pattern, name)), name)
        journal.stop(f"the simulated GPU does not model {feature}, called at {sites.current()}")


def _figures() -> dict[str, int]:
    statistics = C._cuda_memoryStats(0)
    sizes = ("allocated", "reserved", "requested", "active", "inactive_split")
    figures = {name: statistics[f"{name}_bytes"]["all"]["current"] for name in sizes}
    for name in ("allocated", "reserved"):
        figures[f"peak_{name}"] = max(statistics[f"{name}_bytes"]["all"]["peak"], _earlier[f"peak_{name}"])
    return figures | {name: statistics[counter] + _earlier[name] for name, counter in COUNTERS.items()}


def _measure(snapshot_path: str) -> dict[str, Any]:
    figures = _figures()
    now, peak = runtime.usage()
    # A request that fails can hold pages for a moment, which the allocator never counts.
    foreign = max(now - figures["reserved"], 0 if figures["retries"] else peak - figures["peak_reserved"])
    snapshot = torch.cuda.memory._snapshot()
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    for entry in (*blocks, *snapshot["device_traces"][0]):
        if frames := entry.get("frames"):
            entry["frames"] = [frame for frame in frames if not frame["filename"].startswith(sites.PROBE)]
    with open(snapshot_path, "wb") as file:
        pickle.dump(snapshot, file)
    settings = snapshot["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"]
    return {"stats": figures, "foreign": max(foreign, 0), "torch": torch.__version__, "alloc_conf": settings}
