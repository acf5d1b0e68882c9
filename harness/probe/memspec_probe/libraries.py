"""Libraries that would drop the mark of a made-up number, or choke on it. Each is patched as it is imported."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from . import sites, steering
from .flow import Kind

Function = Callable[..., Any]

# These ask a number for its value or its result, and so need no help.
_ASKING = {"ceil", "floor", "trunc", "prod", "comb", "perm", "factorial", "gcd", "lcm", "isqrt"}


def patch_math(math: Any) -> None:
    for name, function in inspect.getmembers(math, inspect.isbuiltin):
        if name not in _ASKING:
            _divert(math, name, function, _calculated)


def patch_metrics(metrics: Any) -> None:
    for name, function in inspect.getmembers(metrics, inspect.isfunction):
        _divert(metrics, name, function, _scored)


def patch_pandas(pandas: Any) -> None:
    for table in (pandas.Series, pandas.DataFrame):
        _divert(table, "__init__", table.__init__, _released)


def patch_tokenizers(module: Any) -> None:
    base = module.PreTrainedTokenizerBase
    for name in ("decode", "batch_decode"):
        _divert(base, name, getattr(base, name), _released)


def patch_yaml(yaml: Any) -> None:
    representer = yaml.representer.BaseRepresenter
    _divert(representer, "represent_data", representer.represent_data, _stored)


def _divert(owner: Any, name: str, function: Function, diversion: Function) -> None:
    """A call with a made-up value goes to `diversion`. `numbers` is loaded only once the script has PyTorch."""

    @functools.wraps(function)
    def diverting(*arguments: Any, **options: Any) -> Any:
        numbers = sys.modules.get(f"{__package__}.numbers")
        if numbers and numbers.are_among(arguments, options):
            return diversion(numbers, function, arguments, options)
        return function(*arguments, **options)

    setattr(owner, name, diverting)


def _calculated(numbers: Any, function: Function, arguments: Any, options: Any) -> Any:
    return numbers.calculate(functools.partial(function, **options), *arguments, name=function.__name__)


def _scored(numbers: Any, function: Function, arguments: Any, options: Any) -> Any:
    return numbers.made_up(_stored(numbers, function, arguments, options))


def _released(numbers: Any, function: Function, arguments: Any, options: Any) -> Any:
    """What comes back cannot bear a mark, so the user's source is searched."""
    if sites.is_users(sites.current().file):
        steering.follow(Kind.FLOAT)
    return _stored(numbers, function, arguments, options)


def _stored(numbers: Any, function: Function, arguments: Any, options: Any) -> Any:
    return function(*numbers.plain(arguments), **numbers.plain(options))
