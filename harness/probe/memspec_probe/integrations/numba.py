"""numba reads bytecode, and is given the code that the user wrote."""

from typing import Any

from ..core.patching import Function
from ..rewrite import loader
from .table import Integration, wrap


def _original(get: Function, function: Any) -> Any:
    return (code := get(function)) and loader.original(code)


INTEGRATION = Integration(
    "numba", "0.68", [wrap("numba.core.bytecode:get_code_object", _original, "it may fail to compile")]
)
