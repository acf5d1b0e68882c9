"""A count of the user's that rises unevenly is only estimated after a skip, so other trials give it less and more."""

import math
import statistics

from ..core.sites import Site
from . import account
from .course import Number

_MOST_REMEMBERED = 32
# A count that stood still in the low trial would never end a loop, so it does only once it has long been at rest.
_SLOWER = 8
# Bursts that come by no chance keep close to their mean pace.
_FASTER = 1.5
_NEAR = 0.05
LARGEST_EXPONENT = 200

# Those of the counts that were estimated.
sites: dict[Site, None] = {}


class Estimate:
    """What all runs of one loop have shown of one count."""

    def __init__(self) -> None:
        # Each change, with the value that it led to, and the rounds between two.
        self._changes: list[tuple[Number, Number]] = []
        self._gaps: list[int] = []

    def see(self, change: Number, value: Number, gap: int) -> None:
        if change and len(self._gaps) < _MOST_REMEMBERED:
            self._changes.append((change, value))
            self._gaps.append(gap)

    def bound(self, site: Site, rounds: int, likely: float, has_rhythm: bool, rested: int) -> tuple[float, float]:
        """What this trial adds for those rounds, and then multiplies by. It last changed `rested` rounds ago."""
        changes = sorted(change for change, _ in self._changes)
        if not changes or statistics.median_low(changes) <= 0:
            return likely, 1
        # Changes may have been skipped between two that were seen, so only the short gaps tell.
        # The very shortest, and the greatest change, may each have come once.
        times = rounds // sorted(self._gaps)[len(self._gaps) // 4]
        if times or likely:
            sites[site] = None
        if self._is_next_turn():
            likely = 0
        if account.settings.trial.way == "usual" or account.settings.trial.is_mild:
            return likely, 1
        if account.settings.trial.way == "low":
            return 0 if rested > _SLOWER * max(self._gaps) else likely / _SLOWER, 1
        if ratio := self._ratio():
            return 0, math.exp(min(times * math.log(ratio), LARGEST_EXPONENT))
        most = max(times * changes[(len(changes) - 1) * 3 // 4], likely)
        return min(most, likely * _FASTER) if has_rhythm and likely > 0 else most, 1

    def _is_next_turn(self) -> bool:
        """`due *= 2` under `step >= due` waits ever longer, and moves only in the rounds that are run for its test."""
        ratio, gaps = self._ratio(), self._gaps
        return ratio is not None and math.isclose(gaps[-1], gaps[-2] * ratio, rel_tol=_NEAR)

    def _ratio(self) -> float | None:
        """That of a count which is multiplied."""
        ratios = [value / (value - change) for change, value in self._changes if 0 < change < value]
        ratio = statistics.mode(ratios) if ratios else None
        changes = {change for change, value in self._changes if change < value and value / (value - change) == ratio}
        return ratio if len(changes) > 1 else None
