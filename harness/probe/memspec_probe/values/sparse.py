"""The sizes of sparse results, which depend on where the operands' entries are. The host works them out."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..core import caveats
from ..core.caveats import Approximate, Assumed
from . import mirror, steering

# Runs an operation, and answers its reads of made-up values with this number.
Run = Callable[[int | None], Any]

# A product with more terms than this is too slow to repeat.
_MAX_TERMS = 1 << 25


class _Thread(threading.local):
    # The factors of the product under way.
    factors: tuple[Tensor, ...] = ()
    # Where its entries are.
    places: Tensor | None = None


_thread = _Thread()


def coalesce(run: Run, tensor: Tensor) -> Any:
    """It reads how many places are distinct."""
    with mirror.computing():
        pattern = _pattern(tensor)
    if pattern is None:
        _bound()
        return run(min(tensor._nnz(), math.prod(tensor.shape[: tensor.sparse_dim()])))
    result = run(pattern._nnz())
    _note(result, pattern)
    return result


def product(run: Run, *arguments: Any, **_: Any) -> Any:
    """cuSPARSE may ask `count_product` about its last two tensors, once they have been converted."""
    factors = tuple(value for value in arguments if isinstance(value, Tensor))[-2:]
    if _thread.factors or factors[-1].layout == torch.strided:
        return run(None)
    _thread.factors = factors
    try:
        result = run(None)
        if _thread.places is not None and len(arguments) == 2:
            _note(result, _thread.places)
        return result
    finally:
        _thread.factors, _thread.places = (), None


def conversion(run: Run, tensor: Tensor, *_: Any, **__: Any) -> Any:
    """Another layout has the same entries."""
    with mirror.computing():
        is_plain = tensor.layout == torch.strided and mirror.is_small(tensor) and not mirror.is_blank(tensor)
        pattern = (mirror.values(tensor) != 0).to_sparse() if is_plain else _pattern(tensor)
    result = run(None)
    if pattern is not None and result.dim() == result.sparse_dim() == pattern.sparse_dim() == 2:
        _note(result, pattern)
    return result


def masking(run: Run, *_: Any, **__: Any) -> Any:
    """Its kernels only read the operands' indices, which would be forgotten if they ran outside any operation."""
    return run(None)


def count_product(address: int) -> None:
    """Writes the number of terms in the product of two sparse matrices, and the number of its entries."""
    with mirror.computing():
        patterns = [pattern for pattern in map(_pattern, _thread.factors) if pattern is not None]
        if len(patterns) != 2:
            steering.stop_at_shape("sparse.mm")
        left, right = patterns
        inner = left.shape[1]
        terms = int(left.indices()[1].bincount(minlength=inner) @ right.indices()[0].bincount(minlength=inner))
        if terms > _MAX_TERMS:
            _bound()
            entries = min(terms, left.shape[0] * right.shape[1])
        else:
            _thread.places = torch.sparse.mm(left, right).coalesce()
            entries = _thread.places._nnz()
    ctypes.memmove(address, struct.pack("QQ", terms, entries), 16)


def _bound() -> None:
    steering.assume(Assumed.DISTINCT_ENTRIES)
    caveats.note(Approximate.FULLEST_SPARSE)


def _indices(tensor: Tensor) -> list[Tensor]:
    """Nothing for a layout of blocks, or a dense one."""
    match tensor.layout:
        case torch.sparse_coo:
            return [tensor._indices()]
        case torch.sparse_csr:
            return [tensor.crow_indices(), tensor.col_indices()]
        case torch.sparse_csc:
            return [tensor.ccol_indices(), tensor.row_indices()]
    return []


def _pattern(tensor: Tensor) -> Tensor | None:
    """A coalesced tensor on the host with entries in the same places, if those are known. Call it while `computing`."""
    indices = _indices(tensor)
    is_batched = len(indices) > 1 and tensor.dim() > 2
    if not indices or is_batched or any(map(mirror.is_blank, indices)):
        return None
    steering.rely_on(frozenset().union(*map(mirror.guards, indices)))
    places, *minor = map(mirror.values, indices)
    if minor:
        places = torch._convert_indices_from_csr_to_coo(places, *minor, transpose=tensor.layout == torch.sparse_csc)
    shape = tensor.shape[: len(places)]
    return torch.sparse_coo_tensor(
        places, torch.ones(places.shape[1], device="cpu"), shape, check_invariants=False
    ).coalesce()


def _note(result: Tensor, pattern: Tensor) -> None:
    """Makes the indices of a result known, if they are in order."""
    with mirror.computing():
        if (indices := _indices(result)) and (not result.is_sparse or result.is_coalesced()):
            for index, values in zip(indices, _indices(pattern.to_sparse(layout=result.layout)), strict=True):
                if index.shape == values.shape:
                    # A conversion may hand on a row of its source's indices, whose other rows must stay.
                    mirror.store(index, values, frozenset(), is_alone=mirror.is_blank(index))
