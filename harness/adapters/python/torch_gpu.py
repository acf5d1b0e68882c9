"""The device under PyTorch: the simulated runtime, a real GPU, or none."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import torch
from protocol import Json, Unsupported, attempt, refusing
from torch import Tensor

DEFAULT_CAPACITY = 80 << 30
# Up to this release, equal free blocks go to the lowest address.
LAST_WITH_TIES_BY_ADDRESS = (2, 11)
# After 2.8 and up to this release, the count of pinned bytes in use never falls.
LAST_WITH_FREES_UNCOUNTED = (2, 11)
# PyTorch hands out streams from a pool of this size, and then repeats them.
STREAMS = 32
RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))

STATISTICS = {
    "allocated": ("allocated_bytes", "all", "current"),
    "reserved": ("reserved_bytes", "all", "current"),
    "requested": ("requested_bytes", "all", "current"),
    "active": ("active_bytes", "all", "current"),
    "inactive_split": ("inactive_split_bytes", "all", "current"),
    "peak_allocated": ("allocated_bytes", "all", "peak"),
    "peak_reserved": ("reserved_bytes", "all", "peak"),
    "device_allocs": ("num_device_alloc",),
    "device_frees": ("num_device_free",),
    "retries": ("num_alloc_retries",),
    "ooms": ("num_ooms",),
}
PINNED_FACTS = ("pinned_allocated", "pinned_reserved")
BLOCK_FACTS = ("block_size", "block_offset", "segment_size")


def refusing_overflow() -> AbstractContextManager[None]:
    """PyTorch's refusal of a size past 63 bits is a `TypeError`."""
    return refusing(TypeError, saying="Overflow")


class Gpu:
    """No GPU at all, and what the other two share. It is started only in a fork, which ends with its case."""

    name = "no GPU"
    has_values = True
    started = False
    _statistics: Json | None = None
    _host_statistics: Json | None = None
    _segments: list[Json] | None = None

    def admit(self, device: Json) -> None:
        """Raises `Unsupported` unless the case's device can be arranged."""
        raise Unsupported("this PyTorch finds no GPU" if torch.version.cuda else "this PyTorch was built without CUDA")

    def start(self, device: Json) -> None:
        os.environ["PYTORCH_ALLOC_CONF"] = os.environ["PYTORCH_CUDA_ALLOC_CONF"] = device.get("alloc_conf", "")
        # Cases leave out cuBLAS's workspaces, whose size depends on the card.
        os.environ |= {"CUBLAS_WORKSPACE_CONFIG": ":0:0", "CUBLASLT_WORKSPACE_SIZE": "0"}
        try:
            torch.cuda.init()
        except (RuntimeError, ValueError) as error:
            raise Unsupported(f"PyTorch cannot start on this device: {error}") from error
        self.started = True

    def watched(self, fetches: bool) -> AbstractContextManager[None]:
        """Surrounds a step, and raises `Unsupported` if the device did not act as the case assumes."""
        raise NotImplementedError

    def finish(self) -> None:
        """Waits for a step's kernels, where any really run."""

    def forget(self) -> None:
        """Drops what has been read of the allocator, which is otherwise read only once."""
        self._statistics = self._host_statistics = self._segments = None

    def statistic(self, *path: str) -> Any:
        if not self.started:
            return 0
        found = self._statistics = self._statistics or torch._C._cuda_memoryStats(0)
        for key in path:
            found = found[key]
        return found

    def pinned(self, fact: str) -> int:
        if not self.started:
            return 0
        found = self._host_statistics = self._host_statistics or torch._C._cuda_hostMemoryStats()
        # Releases after 2.8 call these `active_bytes` and `allocated_bytes`.
        keys = (
            ("allocated_bytes", "reserved_bytes") if "reserved_bytes" in found else ("active_bytes", "allocated_bytes")
        )
        allocated, reserved = (int(found[key]["current"]) for key in keys)
        if fact == "pinned_allocated" and allocated and (2, 8) < RELEASE <= LAST_WITH_FREES_UNCOUNTED:
            raise Unsupported("this PyTorch goes on counting a pinned block as in use once it is freed")
        return allocated if fact == "pinned_allocated" else reserved

    def handed_out(self) -> tuple[int, int]:
        """How many blocks there have ever been, and their bytes."""
        return self.statistic("allocation", "all", "allocated"), self.statistic("allocated_bytes", "all", "allocated")

    def block(self, tensor: Tensor) -> dict[str, int]:
        address = tensor.untyped_storage().data_ptr()
        self._segments = self._segments or torch.cuda.memory_snapshot()
        for segment in self._segments if address else []:
            offset = address - segment["address"]
            if 0 <= offset < segment["total_size"]:
                size = next(block["size"] for block in segment["blocks"] if block["address"] == address)
                return {"block_size": size, "block_offset": offset, "segment_size": segment["total_size"]}
        return {}

    @cached_property
    def _streams(self) -> list[torch.cuda.Stream]:
        # The allocator orders its pools by the stream's handle, and a case by the stream's number.
        return sorted((torch.cuda.Stream() for _ in range(STREAMS)), key=lambda stream: stream.cuda_stream)

    def _stream(self, number: int) -> torch.cuda.Stream:
        if number > STREAMS:
            raise Unsupported(f"PyTorch has {STREAMS} streams besides the default one")
        return self._streams[number - 1] if number else torch.cuda.default_stream(0)

    def alloc(self, bytes: int, stream: int = 0) -> Tensor:
        with torch.cuda.stream(self._stream(stream) if stream else None), refusing_overflow():
            return attempt(torch.empty, bytes, dtype=torch.uint8, device="cuda")

    def empty_cache(self) -> None:
        torch.cuda.empty_cache()

    def empty_host_cache(self) -> None:
        torch._C._host_emptyCache()

    def reset_peaks(self) -> None:
        torch.cuda.reset_peak_memory_stats(0)

    def record_stream(self, tensor: Tensor, stream: int) -> None:
        attempt(tensor.record_stream, self._stream(stream))

    def synchronize(self, stream: int | None = None) -> None:
        if stream is None:
            torch.cuda.synchronize()
        else:
            self._stream(stream).synchronize()


class SimulatedGpu(Gpu):
    name = "simulated GPU"
    has_values = False

    def __init__(self, library: str) -> None:
        self._runtime = ctypes.CDLL(library)
        self._runtime.memspec_sim_take_unmodelled.restype = ctypes.c_char_p

    def admit(self, device: Json) -> None:
        if device.get("ties") == "address" and RELEASE > LAST_WITH_TIES_BY_ADDRESS:
            raise Unsupported("this PyTorch gives equal free blocks to the oldest segment, not to the lowest address")

    def start(self, device: Json) -> None:
        self._runtime.memspec_sim_configure(ctypes.c_uint64(device.get("capacity", DEFAULT_CAPACITY)))
        super().start(device)

    @contextmanager
    def watched(self, fetches: bool) -> Iterator[None]:
        try:
            yield
        finally:
            call = (self._runtime.memspec_sim_take_unmodelled() or b"").decode()
            # A copy to the host takes the same memory whatever it reads.
            if call and not (fetches and "Memcpy" in call):
                raise Unsupported(f"the simulated GPU does not model {call}")

    def launch(self, stream: int = 0) -> None:
        self._runtime.memspec_sim_launch(ctypes.c_void_p(self._stream(stream).cuda_stream))


class RealGpu(Gpu):
    def __init__(self, name: str) -> None:
        self.name = f"real GPU, {name}"

    def admit(self, device: Json) -> None:
        if "capacity" in device or "per_process_memory_fraction" in device.get("alloc_conf", ""):
            raise Unsupported("a real GPU's capacity cannot be set")
        if device.get("ties") == "address":
            raise Unsupported("a real GPU's addresses cannot be set")

    def finish(self) -> None:
        torch.cuda.synchronize()

    @contextmanager
    def watched(self, fetches: bool) -> Iterator[None]:
        try:
            yield
        finally:
            torch.cuda.synchronize()
            self.forget()
            retries, ooms, peak = (self.statistic(*STATISTICS[name]) for name in ("retries", "ooms", "peak_reserved"))
            if retries or ooms or peak > DEFAULT_CAPACITY:
                raise Unsupported("the case reaches the capacity, and a real GPU's cannot be set")

    def launch(self, stream: int = 0) -> None:
        raise Unsupported("a real GPU cannot keep work pending")


def choose_gpu(real: bool) -> Gpu:
    if not torch.version.cuda:
        return Gpu()
    if not real:
        return SimulatedGpu(library) if (library := os.environ.get("MEMSPEC_SIMGPU")) else Gpu()
    # A process that has touched the GPU cannot pass it on to a fork, so a fork looks.
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, torch.cuda.get_device_name(0).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as pipe:
        return RealGpu(name) if (name := pipe.read()) else Gpu()
