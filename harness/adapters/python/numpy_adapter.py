"""NumPy as a memspec target. Each operation is the call that a NumPy user would write for it."""

import math
import sys
from collections.abc import Callable
from typing import Any

import protocol
from protocol import Json, Unsupported

try:
    import numpy as np
except ImportError as error:
    protocol.missing("numpy", error)

from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
F32 = np.dtype("float32")


def owner(x: Any) -> Array:
    """The array that holds the data. `as_strided` puts an object of its own into the chain of bases."""
    while x.base is not None:
        x = x.base
    found: Array = x
    return found


def address(x: Array) -> int:
    return int(x.__array_interface__["data"][0])


def elements(x: Array, nbytes: int) -> int:
    if nbytes % x.itemsize:
        raise Unsupported("the layout is not a whole number of elements")
    return nbytes // x.itemsize


def strided(x: Array, shape: list[int], strides: list[int], offset: int | None = None) -> Array:
    start = address(x) - address(owner(x)) if offset is None else offset * x.itemsize
    buffer = as_strided(owner(x), [owner(x).size], [owner(x).itemsize])
    return np.ndarray(shape, x.dtype, buffer, start, [stride * x.itemsize for stride in strides])


def index(x: Array, index: str) -> Array:
    items = protocol.index(index)
    items = items if isinstance(items, tuple) else (items,)
    return x[items if ... in items else (*items, ...)]  # Without the ellipsis, one element comes back as a copy.


def along(x: Array, dim: int, part: slice) -> Array:
    return x[(slice(None),) * range(x.ndim)[dim] + (part,)]


def view(x: Array, shape: list[int] | None = None, dtype: Any = None) -> Array:
    if shape is None:
        return np.asarray(x.view(dtype))
    if owner(result := x.reshape(shape)) is not owner(x):
        raise ValueError("this reshape needs a copy")
    return result


def flatten(x: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
    shape = x.shape or (1,)
    first, last = range(len(shape))[start_dim], range(len(shape))[end_dim]
    if first > last:
        raise ValueError("start_dim comes after end_dim")
    return x.reshape(*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


def expand(x: Array, shape: list[int]) -> Array:
    kept = [-1] * (len(shape) - x.ndim) + list(x.shape)
    return np.broadcast_to(x, [old if new == -1 else new for old, new in zip(kept, shape, strict=True)])


def unfold(x: Array, dimension: int, size: int, step: int) -> Array:
    windows = sliding_window_view(x, size, dimension, writeable=x.flags.writeable)
    return along(windows, range(x.ndim)[dimension], slice(None, None, step))


def order(memory_format: str) -> Any:
    if memory_format not in ("contiguous", "preserve"):
        raise Unsupported("NumPy has no channels-last format")
    return "C" if memory_format == "contiguous" else "K"


def to(x: Array, dtype: Any = None, memory_format: str = "preserve") -> Array:
    return np.asarray(x, dtype, order(memory_format))


def masked_select(x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return np.asarray(x[mask])


def masked_scatter(x: Array, mask: Array, source: Array) -> None:
    mask = np.broadcast_to(mask, x.shape)
    x[mask] = source.ravel()[: np.count_nonzero(mask)]


def ufunc(function: np.ufunc) -> Callable[..., Array]:
    return lambda x, **other: np.asarray(function(x, *other.values()))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "empty": lambda shape, dtype=F32, memory_format="contiguous": np.empty(shape, dtype, order(memory_format)),
    "zeros": lambda shape, dtype=F32: np.zeros(shape, dtype),
    "ones": lambda shape, dtype=F32: np.ones(shape, dtype),
    "randn": lambda shape, dtype=F32: np.array(np.random.standard_normal(shape), dtype),
    "arange": lambda shape, dtype=F32: np.arange(np.empty(shape, bool).size).reshape(shape).astype(dtype),
    "tensor": lambda values, dtype=F32: np.array(protocol.number(values), dtype),
    "index": index,
    "view": view,
    "reshape": lambda x, shape: x.reshape(shape),
    "expand": expand,
    "flatten": flatten,
    "transpose": lambda x, dim0, dim1: x.swapaxes(dim0, dim1),
    "permute": lambda x, dims: x.transpose(dims),
    "squeeze": lambda x, dim=None: x.squeeze(dim),
    "unsqueeze": lambda x, dim: np.expand_dims(x, dim),
    "narrow": lambda x, dim, start, length: along(along(x, dim, slice(start, None)), dim, slice(length)),
    "diagonal": lambda x, offset=0, dim1=0, dim2=1: x.diagonal(offset, dim1, dim2),
    "unfold": unfold,
    "as_strided": strided,
    "detach": lambda x: x.view(),
    "clone": lambda x, memory_format="preserve": x.copy(order(memory_format)),
    "contiguous": lambda x, memory_format="contiguous": to(x, None, memory_format),
    "to": to,
    "repeat": lambda x, repeats: np.tile(x, repeats),
    "cat": lambda *parts, dim=0: np.concatenate(parts, dim),
    "stack": lambda *parts, dim=0: np.stack(parts, dim),
    "add": ufunc(np.add),
    "mul": ufunc(np.multiply),
    "gt": ufunc(np.greater),
    "ge": ufunc(np.greater_equal),
    "lt": ufunc(np.less),
    "le": ufunc(np.less_equal),
    "logical_not": ufunc(np.logical_not),
    "masked_select": masked_select,
    "masked_scatter": masked_scatter,
    "fill": lambda x, value: x.fill(protocol.number(value)),
}
TENSOR_FACTS: dict[str, Callable[[Array], Any]] = {
    "shape": lambda x: x.shape,
    "strides": lambda x: [elements(x, stride) for stride in x.strides],
    "offset": lambda x: elements(x, address(x) - address(owner(x))),
    "dtype": lambda x: x.dtype.name,
    "contiguous": lambda x: x.flags.c_contiguous,
    "nelement": lambda x: x.size,
    "element_size": lambda x: x.itemsize,
    "nbytes": lambda x: x.nbytes,
    "storage_nbytes": lambda x: owner(x).nbytes,
    "values": lambda x: protocol.values(x.size, x.tolist),
    "getsizeof": sys.getsizeof,
    "alignment": lambda x: protocol.alignment(address(x)) if x.size else None,
}


class NumpyCase(protocol.Case):
    def carry_out(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        if arguments.pop("device", "cpu") != "cpu":
            raise Unsupported("NumPy has no device")
        if "dtype" in arguments:
            if arguments["dtype"] not in np.sctypeDict:
                raise Unsupported(f"NumPy has no such dtype: {arguments['dtype']}")
            arguments["dtype"] = np.dtype(arguments["dtype"])
        return OPERATIONS[operation](*inputs, **arguments)

    def identify(self, value: Any) -> int:
        return self.storages.identify(owner(value), owner(value).nbytes)

    def fact(self, name: str, subject: Any) -> Any:
        return TENSOR_FACTS[name](subject) if name in TENSOR_FACTS and subject is not None else None


if __name__ == "__main__":
    abilities = {
        "operations": [*OPERATIONS, "inspect", "del"],
        "facts": [*TENSOR_FACTS, "host_allocated", "rss_growth"],
    }
    protocol.send({"protocol": 1, "name": "numpy", "version": np.__version__, **abilities})
    protocol.Server().serve(NumpyCase)
