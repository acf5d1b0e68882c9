"""Made-up values in Python. They calculate and print as numbers do, and tell `steering` of every other use."""

import ctypes
import functools
import json
import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any

from torch import Tensor

from . import mirror, sites, steering, syntax
from .flow import Kind

# Any finite number that is not round would do.
STAND_IN = 0.7310585975646973

# The made-up floats that the script has been given. PyTorch's operators see only the plain value of one.
issued: set[float] = set()

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_MATH_TESTS = ("isfinite", "isinf", "isnan")


class MadeUp:
    """What numbers and arrays share. `_plain` gives the stand-in."""

    __slots__ = ()

    def _plain(self) -> Any:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return steering.truth(bool(self._plain()))

    def __int__(self) -> int:
        return int(steering.release(self._plain(), Kind.INTEGER))

    def __float__(self) -> float:
        return float(steering.release(self._plain(), Kind.FLOAT))

    def __hash__(self) -> int:
        """A set or a dict compares only the keys whose hashes match."""
        if guard := steering.end_of_sequence():
            steering.rely_on([guard])
        else:
            steering.follow(Kind.INTEGER if syntax.is_looking_up(sites.caller()) else Kind.LENGTH)
        return hash(self._plain())

    def __format__(self, specification: str) -> str:
        return format(self._plain(), specification)

    def __repr__(self) -> str:
        return repr(self._plain())

    def __str__(self) -> str:
        return str(self._plain())

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return operator.getitem, ([self._plain()], 0)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        call = functools.partial(getattr(function, method), **plain(options))
        result = calculate(call, *operands, name=function.__name__)
        if out is None:
            return result
        if not is_made_up(out[0]):
            steering.follow(Kind.FLOAT)
        out[0][...] = plain(result)
        return out[0]

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        result = function(*plain(arguments), **plain(options))
        return result if function.__name__ in ("shape", "ndim", "size", "array_repr", "array_str") else made_up(result)


class _Number(MadeUp):
    __slots__ = ()

    def __deepcopy__(self, _: object = None) -> "_Number":
        return self

    __copy__ = __deepcopy__

    @property
    def real(self) -> Any:
        return self


class Float(_Number, float):
    __slots__ = ()

    def _plain(self) -> float:
        return float.__float__(self)


class MadeUpInteger(_Number):
    """It is no subclass of `int`, since C code such as `range` would then take its value without asking.

    What takes nothing but an `int` fails, with this name in its message.
    """

    __slots__ = ("_value",)

    def __init__(self, value: int) -> None:
        self._value = value

    def _plain(self) -> int:
        return self._value

    def __index__(self) -> int:
        return steering.size(int(self._value))


def are_about() -> bool:
    """Whether the host has been given any made-up value."""
    return bool(issued or mirror.made_up_on_host)


def are_among(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """It spares a search of the data that a script loads before it has read anything back."""
    return (are_about() or Tensor in map(type, arguments)) and is_made_up((arguments, options))


def is_made_up(value: Any) -> bool:
    """Of a number, an array or a tensor, or of any in a list or a dict."""
    if type(value) is dict:
        return any(map(is_made_up, value.values()))
    if isinstance(value, (list, tuple)):
        return any(map(is_made_up, value))
    return isinstance(value, MadeUp) or (isinstance(value, Tensor) and mirror.is_made_up(value))


def plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    if type(value) is dict:
        return {name: plain(item) for name, item in value.items()}
    return value._plain() if isinstance(value, MadeUp) else value


def made_up(value: Any) -> Any:
    """Marks what has been calculated from a made-up value."""
    numpy = sys.modules.get("numpy")
    if type(value) in (list, tuple):
        return type(value)(map(made_up, value))
    if type(value) is dict:
        return {name: made_up(item) for name, item in value.items()}
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        from .arrays import Array

        issued.add(STAND_IN)
        return numpy.asarray(value).view(Array)
    if isinstance(value, Tensor):
        mirror.forget(value)
    elif isinstance(value, float):
        return _issue(value)
    elif isinstance(value, int):
        issued.add(STAND_IN)
        return MadeUpInteger(value)
    return value


def _issue(value: float) -> Float:
    if not abs(value) < math.inf:
        value = STAND_IN
    if round(value, 6) == value:
        # It must differ from the script's own constants.
        value += 2**-40
    else:
        issued.add(ctypes.c_float(value).value)
    issued.add(value)
    return Float(value)


def calculate(function: Callable[..., Any], *operands: Any, name: str) -> Any:
    given = [made_up(STAND_IN) if isinstance(o, Tensor) and name in _MATH_TESTS else o for o in operands]
    first, last = given[0], given[-1]
    if name in _MATH_TESTS or (
        name in _COMPARISONS and (first is last or (type(last) is float and abs(last) == math.inf))
    ):
        steering.rely_on([steering.finite()])
        return function(*plain(given))
    if name in ("eq", "ne", "equal", "not_equal") and (guard := steering.end_of_sequence()):
        steering.rely_on([guard])
        return function(plain(first), math.nan)
    try:
        return made_up(function(*plain(given)))
    except (ArithmeticError, ValueError):
        # The stand-in is to blame, as when one is divided by the difference of two.
        if all(isinstance(operand, numbers.Number) for operand in given):
            return made_up(STAND_IN)
        raise


def _method(name: str, function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: _Number, *others: Any) -> Any:
        if not all(isinstance(other, numbers.Number | Tensor) or hasattr(other, "__array__") for other in others):
            return NotImplemented
        return calculate(function, *((*others, self) if reflected else (self, *others)), name=name)

    return method


for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "pos", "abs", "invert"):
    setattr(_Number, f"__{_name}__", _method(_name, getattr(operator, f"__{_name}__")))
for _name in _ARITHMETIC:
    setattr(_Number, f"__r{_name}__", _method(_name, getattr(operator, f"__{_name}__"), reflected=True))
for _function in (round, divmod, math.floor, math.ceil, math.trunc):
    setattr(_Number, f"__{_function.__name__}__", _method(_function.__name__, _function))
numbers.Integral.register(MadeUpInteger)


def install() -> None:
    default = json.JSONEncoder.default
    encoder: Any = json.JSONEncoder
    encoder.default = lambda self, value: _for_json(self, value, default)


def _for_json(encoder: json.JSONEncoder, value: Any, default: Callable[..., Any]) -> Any:
    if not isinstance(value, MadeUp):
        return default(encoder, value)
    stand_in = value._plain()
    return stand_in.tolist() if hasattr(stand_in, "tolist") else stand_in
