"""dill stores bytecode, and is given the code that the user wrote."""

import types
from typing import Any

from ..core.patching import Function
from ..rewrite import loader, plain
from .table import Integration, wrap


def _save(save: Function, pickler: Any, thing: Any, *others: Any, **options: Any) -> Any:
    """A hash of a mapped function names a cached data set, which the user may have taken hours to make."""
    return save(pickler, loader.original(thing) if type(thing) is types.CodeType else thing, *others, **options)


def _without_hooks(find: Function, *arguments: Any, **options: Any) -> list[str]:
    """It stores the builtins that a function names too."""
    return [name for name in find(*arguments, **options) if name != plain.HOOKS]


_LOSS = "a cached data set may be made again"
INTEGRATION = Integration(
    "dill",
    "0.4",
    [wrap("dill._dill:Pickler.save", _save, _LOSS), wrap("dill.detect:nestedglobals", _without_hooks, _LOSS)],
)
