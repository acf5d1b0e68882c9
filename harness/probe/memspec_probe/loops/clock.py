"""The clock, as rewritten code reads it during a training.

How long a real step takes is not known, so the time is made up too. It ticks once in each step, skipped or run, at
another pace in each way of trial. The paces are powers of two, so that sums of them are exact.
"""

import datetime
import math
import time
from collections.abc import Callable
from typing import Any

from . import account

_SECONDS_A_TICK = {"usual": 2**-3, "low": 2**-10, "high": 2**6}
_MILD = {"usual": 2**-3, "low": 2**-5, "high": 2**1}
# Each read moves it a little, so that no measured time is 0. After this many in one step, it is being waited for.
_READS = 256

ticks = 0.0
was_read = False
_reads = 0
# While a loop is watched: the real time and the ticks at which the clock was taken over.
_origin: tuple[float, float] | None = None
# By how much it is ahead of the real one, beyond that.
_ahead = 0.0
_waited_since: float | None = None


def tick() -> None:
    global ticks, _reads, _waited_since, _origin, _ahead
    ticks += 1
    if _origin is None:
        # A loop is watched only from the end of its first round, whose step takes as long as any.
        _ahead += _pace()
    elif _waited_since is not None:
        _origin = _origin[0] + math.ceil(time.monotonic() - _waited_since), _origin[1]
    _reads, _waited_since = 0, None


def skip(count: float) -> None:
    global ticks
    ticks += round(count)


def take_over() -> None:
    global _origin
    _origin = math.ceil(time.monotonic() + _ahead), ticks


def give_back() -> None:
    global _origin, _ahead
    _ahead, _origin = _now() - time.monotonic(), None


def is_real() -> bool:
    return _origin is None and not _ahead


def _pace() -> float:
    return (_MILD if account.settings.trial.is_mild else _SECONDS_A_TICK)[account.settings.trial.way]


def _now() -> float:
    global _reads, _waited_since
    if _origin is None:
        return time.monotonic() + _ahead
    if _reads == _READS and _waited_since is None:
        _waited_since = time.monotonic()
    _reads = min(_reads + 1, _READS)
    waited = 0 if _waited_since is None else time.monotonic() - _waited_since
    return _origin[0] + (ticks - _origin[1] + _reads / _READS / 64) * _pace() + waited


def sleep(seconds: float) -> None:
    global _origin
    time.sleep(seconds)
    _origin = _origin and (_origin[0] + seconds, _origin[1])


_zeros: dict[str, Any] = {}


def read(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Each clock is a fixed way from the monotonic one."""
    global was_read
    value, name = real(*arguments, **options), f"{real.__qualname__}{arguments}{options}"
    was_read |= _origin is not None
    if isinstance(value, datetime.date):
        zero = _zeros.setdefault(name, value - datetime.timedelta(seconds=time.monotonic()))
        return zero + datetime.timedelta(seconds=_now())
    scale = 10**9 if type(value) is int else 1
    zero = _zeros.setdefault(name, math.ceil(value / scale - time.monotonic() - 1e-3))
    return type(value)((zero + _now()) * scale)
