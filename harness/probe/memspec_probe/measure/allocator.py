"""The allocator's counters, as they would stand had the script never reset them. A card goes by its ordinal."""

import collections
from typing import Any

from ..core import runtime
from ..core.patching import Function, replace
from ..values.mirror import C

TOTALS = {
    "device_allocs": "num_device_alloc",
    "device_frees": "num_device_free",
    "retries": "num_alloc_retries",
    "ooms": "num_ooms",
}

# What the script has reset, by card and name.
_earlier: collections.Counter[tuple[int, str]] = collections.Counter()

_reset_peaks, _statistics = C._cuda_resetPeakMemoryStats, C._cuda_memoryStats
# The peaks that the probe has reset, which the script must still see. By card, statistic and pool.
_hidden: collections.defaultdict[int, dict[tuple[str, str], int]] = collections.defaultdict(dict)
_level = 0


def install() -> None:
    for name in ("_cuda_memoryStats", "_accelerator_getDeviceStats"):
        if hasattr(C, name):
            replace(C, name, _with_hidden_peaks)


def _with_hidden_peaks(read: Function, card: int) -> Any:
    statistics = read(card)
    for (name, pool), peak in _hidden[card].items():
        if name in statistics:
            statistics[name][pool]["peak"] = max(statistics[name][pool]["peak"], peak)
    return statistics


def rise() -> int:
    """The most by which the requested bytes have stood above their level at the last call."""
    global _level
    level, peak, _level = _level, 0, 0
    for card in runtime.cards():
        statistics, hidden = _statistics(card.ordinal), _hidden[card.ordinal]
        for name, pools in statistics.items():
            for pool, figures in pools.items() if type(pools) is dict and "all" in pools else ():
                hidden[name, pool] = max(hidden.get((name, pool), 0), figures["peak"])
        _reset_peaks(card.ordinal)
        peak += statistics["requested_bytes"]["all"]["peak"]
        _level += statistics["requested_bytes"]["all"]["current"]
    return peak - level


def keep_peaks(card: int) -> None:
    """Call it before the script resets them."""
    keep(("peak_allocated", "peak_reserved"), card)
    _hidden[card].clear()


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


def requested() -> tuple[int, int]:
    """Their bytes, and how many they are."""
    each = [_statistics(card.ordinal) for card in runtime.cards()]
    size, count = (sum(it[name]["all"]["allocated"] for it in each) for name in ("requested_bytes", "allocation"))
    return size, count


def statistic(name: str, part: str) -> int:
    """One of PyTorch's own, which the script may have reset, summed over the cards."""
    return sum(_statistics(card.ordinal)[name]["all"][part] for card in runtime.cards())
