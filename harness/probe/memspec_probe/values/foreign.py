"""Kernels that run outside any of PyTorch's operators: Triton's, an extension's, or a CUDA graph's.

No schema says what they write. Such a kernel makes unknown each storage whose address it was given, unless its caller
knows that it only reads there.
"""

import bisect
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from . import mirror

# A longer tensor holds tokens or indices.
_MAX_POINTERS = 1 << 16


@dataclass(slots=True)
class Capture:
    """What a graph writes each time that it is replayed."""

    addresses: list[int] = field(default_factory=list)
    is_anywhere: bool = False


class _Thread(threading.local):
    only_read: tuple[range, ...] = ()


_thread = _Thread()
# The backward pass joins a capture from a thread of its own.
capture: Capture | None = None


def forget(addresses: list[int] | None) -> None:
    """Notes that kernels could have written through these addresses, or with none given, anywhere."""
    if addresses is None:
        mirror.on_device.clear()
        if capture:
            capture.is_anywhere = True
        return
    addresses = addresses + [address for _, entry in _holding(addresses) for address in _addresses_in(entry)]
    written = [address for address in addresses if not any(address in place for place in _thread.only_read)]
    if capture:
        capture.addresses += written
    for key, _ in _holding(written):
        mirror.on_device.pop(key, None)


def _holding(addresses: list[int]) -> Iterator[tuple[int, mirror.Entry]]:
    """The known storages in which any of them lies. Those that are gone are dropped on the way."""
    addresses = sorted(addresses)
    for key, entry in mirror.on_device.copy().items() if addresses else ():
        if (place := _place(entry)) is None:
            mirror.on_device.pop(key, None)
        elif bisect.bisect_left(addresses, place.start) < bisect.bisect_left(addresses, place.stop):
            yield key, entry


def note_outputs(outputs: list[Tensor]) -> None:
    """For what an operator writes while it is captured."""
    if capture:
        capture.addresses += (output.data_ptr() for output in outputs if mirror.key(output))


@contextmanager
def only_reading(tensors: Iterable[Any]) -> Iterator[None]:
    """It holds no tensor, since a compiled graph frees its inputs as it goes."""
    with mirror.C.DisableTorchFunction():
        entries = [mirror.on_device.get(mirror.key(tensor)) for tensor in tensors if isinstance(tensor, Tensor)]
    del tensors
    outer = _thread.only_read
    _thread.only_read += tuple(place for entry in entries if entry and (place := _place(entry)))
    try:
        yield
    finally:
        _thread.only_read = outer


def _place(entry: mirror.Entry) -> range | None:
    """A storage's addresses, which change if it is resized, or nothing once it is gone."""
    storage = torch.UntypedStorage._new_with_weak_ptr(entry.storage.cdata)
    return None if storage is None else range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _addresses_in(entry: mirror.Entry) -> list[int]:
    """A grouped kernel is given a tensor of pointers. The simulated GPU's are all above 2**48."""
    if entry.values is None or entry.values.dtype not in (torch.int64, torch.uint64):
        return []
    with mirror.computing():
        values = entry.values.view(torch.int64).flatten()[:_MAX_POINTERS]
        return values[values >= 1 << 48].tolist()
