"""NumPy as a memspec target. Each operation is the call that a NumPy user would write for it."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import protocol
from protocol import Json, Unsupported, attempt, refusing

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
    return attempt(np.ndarray, shape, x.dtype, buffer, start, [stride * x.itemsize for stride in strides])


def select(x: Array, key: Any) -> Array:
    selected: Array = attempt(operator.getitem, x, key)
    return selected


def index(x: Array, index: str) -> Array:
    items = protocol.index(index)
    items = items if isinstance(items, tuple) else (items,)
    # Without the ellipsis, one element comes back as a copy.
    return select(x, items if ... in items else (*items, ...))


def axis(x: Array, dim: int) -> int:
    attempt(x.swapaxes, dim, dim)  # Refuses a dimension that the array does not have.
    return dim % x.ndim


def along(x: Array, dim: int, part: slice) -> Array:
    return select(x, (slice(None),) * axis(x, dim) + (part,))


def arange(shape: list[int], dtype: Any = F32) -> Array:
    count = attempt(np.empty, shape, bool).size
    return attempt(attempt(np.arange, count).reshape(shape).astype, dtype)


def view(x: Array, shape: list[int] | None = None, dtype: Any = None) -> Array:
    if shape is None:
        return np.asarray(attempt(x.view, dtype))
    # Unlike `reshape`, setting the shape never copies.
    result = x.view()
    with refusing(AttributeError, saying="Incompatible shape"):
        attempt(setattr, result, "shape", shape)
    return result


def flatten(x: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
    x = np.atleast_1d(x)
    first, last = axis(x, start_dim), axis(x, end_dim)
    if first > last:
        raise Unsupported("NumPy has no call that could refuse a `start_dim` after `end_dim`")
    return attempt(x.reshape, *x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


def expand(x: Array, shape: list[int]) -> Array:
    kept = [-1] * (len(shape) - x.ndim) + list(x.shape)
    return attempt(np.broadcast_to, x, [kept[at] if size == -1 else size for at, size in enumerate(shape)])


def unfold(x: Array, dimension: int, size: int, step: int) -> Array:
    windows = attempt(sliding_window_view, x, size, dimension, writeable=x.flags.writeable)
    return along(windows, axis(x, dimension), slice(None, None, step))


def order(memory_format: str) -> Any:
    if memory_format not in ("contiguous", "preserve"):
        raise Unsupported("NumPy has no channels-last format")
    return "C" if memory_format == "contiguous" else "K"


def empty(shape: list[int], dtype: Any = F32, memory_format: str = "contiguous") -> Array:
    return attempt(np.empty, shape, dtype, order(memory_format))


def to(x: Array, dtype: Any = None, memory_format: str = "preserve") -> Array:
    return attempt(np.asarray, x, dtype, order(memory_format))


def masked_select(x: Array, mask: Array) -> Array:
    return np.asarray(select(*attempt(np.broadcast_arrays, x, mask)))


def masked_scatter(x: Array, mask: Array, source: Array) -> None:
    mask = attempt(np.broadcast_to, mask, x.shape)
    attempt(x.__setitem__, mask, attempt(source.ravel)[: np.count_nonzero(mask)])


def ufunc(function: np.ufunc) -> Callable[..., Array]:
    return lambda x, **other: np.asarray(attempt(function, x, *other.values()))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "empty": empty,
    "zeros": lambda shape, dtype=F32: attempt(np.zeros, shape, dtype),
    "ones": lambda shape, dtype=F32: attempt(np.ones, shape, dtype),
    "randn": lambda shape, dtype=F32: attempt(np.array, attempt(np.random.standard_normal, shape), dtype),
    "arange": arange,
    "tensor": lambda values, dtype=F32: attempt(np.array, protocol.number(values), dtype),
    "index": index,
    "view": view,
    "reshape": lambda x, shape: attempt(x.reshape, shape),
    "expand": expand,
    "flatten": flatten,
    "transpose": lambda x, dim0, dim1: attempt(x.swapaxes, dim0, dim1),
    "permute": lambda x, dims: attempt(x.transpose, dims),
    "squeeze": lambda x, dim=None: attempt(x.squeeze, dim),
    "unsqueeze": lambda x, dim: attempt(np.expand_dims, x, dim),
    "narrow": lambda x, dim, start, length: along(along(x, dim, slice(start, None)), dim, slice(length)),
    "diagonal": lambda x, offset=0, dim1=0, dim2=1: attempt(x.diagonal, offset, dim1, dim2),
    "unfold": unfold,
    "as_strided": strided,
    "detach": lambda x: x.view(),
    "clone": lambda x, memory_format="preserve": attempt(x.copy, order(memory_format)),
    "contiguous": lambda x, memory_format="contiguous": to(x, None, memory_format),
    "to": to,
    "repeat": lambda x, repeats: attempt(np.tile, x, repeats),
    "cat": lambda *parts, dim=0: attempt(np.concatenate, parts, dim),
    "stack": lambda *parts, dim=0: attempt(np.stack, parts, dim),
    "add": ufunc(np.add),
    "mul": ufunc(np.multiply),
    "gt": ufunc(np.greater),
    "ge": ufunc(np.greater_equal),
    "lt": ufunc(np.less),
    "le": ufunc(np.less_equal),
    "logical_not": ufunc(np.logical_not),
    "masked_select": masked_select,
    "masked_scatter": masked_scatter,
    "fill": lambda x, value: attempt(x.fill, protocol.number(value)),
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
    operations = (*OPERATIONS, "inspect", "del")

    def carry_out(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        if arguments.pop("device", "cpu") != "cpu":
            raise Unsupported("NumPy has no device")
        if "dtype" in arguments:
            if arguments["dtype"] not in np.sctypeDict:
                raise Unsupported(f"NumPy has no such dtype: {arguments['dtype']}")
            arguments["dtype"] = np.dtype(arguments["dtype"])
        with self.working():
            return OPERATIONS[operation](*inputs, **arguments)

    def identify(self, value: Any) -> list[int]:
        return [self.storages.identify(owner(value), owner(value).nbytes)]

    def fact(self, name: str, subject: Any) -> Any:
        return TENSOR_FACTS[name](subject) if name in TENSOR_FACTS and subject is not None else None


if __name__ == "__main__":
    abilities = {
        "operations": NumpyCase.operations,
        "facts": [*TENSOR_FACTS, "host_allocated", "peak_host_allocated", "rss_growth"],
        "timed": True,
    }
    protocol.send({"protocol": 1, "name": "numpy", "version": np.__version__, **abilities})
    protocol.Server().serve(NumpyCase)
