"""Tells memspec how many cards `accelerate launch` wants."""

from typing import Any

from ..core.patching import Function
from .table import CARDS, Integration, later, wrap


def _count_cards(check: Function, options: Any) -> Any:
    later("ranks.launchers:want_cards")((options.num_processes or 0) // (options.num_machines or 1))
    return check(options)


INTEGRATION = Integration(
    "accelerate", "1.16", [wrap("accelerate.commands.launch:_validate_launch_command", _count_cards, CARDS)]
)
