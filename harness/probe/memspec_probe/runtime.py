"""The simulated CUDA runtime's own calls."""

import ctypes
import enum
import os
from collections.abc import Callable

_library = ctypes.CDLL(os.environ["MEMSPEC_SIMGPU"])
_Observer = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)
# The library keeps only their addresses.
_observers: list[object] = []
_library.memspec_sim_managed_peak.restype = _library.memspec_sim_pinned_peak.restype = ctypes.c_uint64
_library.memspec_sim_written.restype = ctypes.c_ssize_t
_addresses = (ctypes.c_uint64 * (1 << 16))()

# How many kernels have been launched.
kernels = ctypes.c_uint64.in_dll(_library, "memspec_sim_kernels")


class Event(enum.IntEnum):
    REFUSAL = 0
    READ = 1
    WORKSPACE = 2
    TIME = 3
    ESTIMATE = 4


def observe(observer: Callable[[int, bytes, int, int], None]) -> None:
    """The observer gets the event, the call's name, and the address and size of what was read."""
    _observers.append(_Observer(observer))
    _library.memspec_sim_observe(_observers[-1])


def usage() -> tuple[int, int]:
    """The bytes that anything in this process has taken from the card, now and at most."""
    now, peak = ctypes.c_uint64(), ctypes.c_uint64()
    _library.memspec_sim_usage(ctypes.byref(now), ctypes.byref(peak))
    return now.value, peak.value


def managed_peak() -> int:
    return int(_library.memspec_sim_managed_peak())


def pinned_peak() -> int:
    return int(_library.memspec_sim_pinned_peak())


def written(since: int) -> list[int] | None:
    """The addresses that kernels could have written through since `kernels` was `since`, or nothing for any at all."""
    count = _library.memspec_sim_written(ctypes.c_uint64(since), _addresses, ctypes.c_size_t(len(_addresses)))
    return _addresses[:count] if count >= 0 else None
