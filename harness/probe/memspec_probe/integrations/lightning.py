"""Tells memspec how many cards Lightning wants."""

from typing import Any

from ..core.patching import Function
from .table import CARDS, Integration, later, wrap


def _count_cards(check: Function, cards: list[int], *others: Any, **options: Any) -> Any:
    later("ranks.launchers:want_cards")(max(cards, default=0) + 1)
    return check(cards, *others, **options)


INTEGRATION = Integration(
    "lightning",
    "2.6",
    [
        wrap("lightning.fabric.utilities.device_parser:_sanitize_gpu_ids", _count_cards, CARDS),
        wrap("lightning_fabric.utilities.device_parser:_sanitize_gpu_ids", _count_cards, CARDS),
    ],
)
