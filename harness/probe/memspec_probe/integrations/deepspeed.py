"""Tells memspec how many cards DeepSpeed's launcher wants."""

from typing import Any

from ..core.patching import Function
from .table import CARDS, Integration, later, wrap


def _count_cards(parse: Function, *arguments: Any) -> Any:
    options = parse(*arguments)
    later("ranks.launchers:want_cards")(options.num_gpus)
    return options


INTEGRATION = Integration("deepspeed", "0.18", [wrap("deepspeed.launcher.runner:parse_args", _count_cards, CARDS)])
