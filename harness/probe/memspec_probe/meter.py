"""Measures the allocator from the moment that CUDA starts, and ends the run where the simulation cannot follow."""

import collections
import functools
import gc
import os
import pickle
import re
from collections.abc import Callable
from typing import Any

import torch

from . import dispatch, journal, reads, runtime, sites, steps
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


def install() -> None:
    if torch.version.cuda:
        runtime.observe(_observe)
        torch.cuda._lazy_call(_start)
        if journal.SETTINGS["steps"]:
            steps.install()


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


def _before(name: str, kept: Callable[[dict[str, int]], dict[str, int]]) -> None:
    def resetting(reset: Callable[..., None], *arguments: Any) -> None:
        dict.update(_earlier, kept(_figures()))
        reset(*arguments)

    if hasattr(C, name):
        setattr(C, name, functools.partial(resetting, getattr(C, name)))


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
    # The collector would search the script's whole heap again and again while the snapshot's dicts are made.
    gc.disable()
    snapshot = torch.cuda.memory._snapshot()
    blocks = [block for segment in snapshot["segments"] for block in segment["blocks"]]
    # Equal stacks hold the very same dicts. Sharing their lists too makes the file small.
    stacks: dict[tuple[int, ...], list[Any]] = {}
    for entry in (*blocks, *snapshot["device_traces"][0]):
        if frames := entry.get("frames"):
            if (key := tuple(map(id, frames))) not in stacks:
                stacks[key] = [frame for frame in frames if not frame["filename"].startswith(sites.PROBE)]
            entry["frames"] = stacks[key]
    with open(snapshot_path, "wb") as file:
        pickle.dump(snapshot, file)
    requests = (
        event["action"] for event in reversed(snapshot["device_traces"][0]) if event["action"] in ("alloc", "oom")
    )
    return {
        "stats": figures,
        "foreign": max(foreign, 0),
        "gave_up": next(requests, None) == "oom",
        "torch": torch.__version__,
        "alloc_conf": snapshot["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"],
    }
