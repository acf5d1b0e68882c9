"""Puts the probe between a library and its callers."""

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def replace(owner: Any, name: str, replacement: Function) -> None:
    """The replacement gets the original as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *given, **named: replacement(original, *given, **named)))
