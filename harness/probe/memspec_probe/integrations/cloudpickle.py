"""cloudpickle stores bytecode, and is given the code that the user wrote."""

import types
from typing import Any

from ..rewrite import loader
from .table import Integration, Patch


def _store_originals(cloudpickle: Any) -> None:
    table = cloudpickle.Pickler.dispatch_table
    reduce = table[types.CodeType]
    table[types.CodeType] = lambda code: reduce(loader.original(code))


_LOSS = "a pickled function runs only under memspec"
INTEGRATION = Integration("cloudpickle", "3.1", [Patch("cloudpickle.cloudpickle", _store_originals, _LOSS)])
