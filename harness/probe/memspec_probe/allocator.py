"""The allocator's counters, as they would stand had the script never reset them. A card goes by its ordinal."""

import collections

from . import runtime
from .mirror import C

TOTALS = {
    "device_allocs": "num_device_alloc",
    "device_frees": "num_device_free",
    "retries": "num_alloc_retries",
    "ooms": "num_ooms",
}

# What the script has reset, by card and name.
_earlier: collections.Counter[tuple[int, str]] = collections.Counter()


def keep(names: tuple[str, ...], card: int) -> None:
    """Call it before these are reset."""
    now = read(card)
    dict.update(_earlier, {(card, name): now[name] for name in names})


def read(card: int) -> dict[str, int]:
    statistics = C._cuda_memoryStats(card)
    sizes = ("allocated", "reserved", "requested", "active", "inactive_split")
    figures = {name: statistics[f"{name}_bytes"]["all"]["current"] for name in sizes}
    for name in ("allocated", "reserved"):
        figures[f"peak_{name}"] = max(statistics[f"{name}_bytes"]["all"]["peak"], _earlier[card, f"peak_{name}"])
    return figures | {name: statistics[counter] + _earlier[card, name] for name, counter in TOTALS.items()}


def total(name: str) -> int:
    """One of the figures that `read` gives, summed over the cards."""
    return sum(read(card.ordinal)[name] for card in runtime.cards())


def requests() -> int:
    """How many blocks have been asked for, since the script last reset the count."""
    return statistic("allocation", "allocated")


def statistic(name: str, part: str) -> int:
    """One of PyTorch's own, which the script may have reset, summed over the cards."""
    return sum(C._cuda_memoryStats(card.ordinal)[name]["all"][part] for card in runtime.cards())
