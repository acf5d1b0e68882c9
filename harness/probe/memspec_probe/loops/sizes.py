"""What the rounds of a loop take at their peaks, where that changes for no reason that a test shows."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from ..core.sites import Site
from . import account

# Sizes within this share of each other are alike, and those this near to the greatest are taken for it.
_ALIKE, _NEAR = 0.002, 0.05
# So many near the greatest make it a cap, and more distinct ones than this are a variety.
_FEW = 3
# Each change has the loop run on, up to so many. After that, only one that sets a record does.
_MOST_AWAITED = 32
# Past this, rounds are not told apart by their branches, or few would have one to be compared with.
_MOST_KINDS = 32
# More than any card has.
_UNBOUNDED = 1 << 56


class Levels:
    """The most bytes that stood between two rounds, and the most that one round took and gave back."""

    def __init__(self) -> None:
        self.standing = self.passing = self._live = 0

    def see(self, rise: int, live: int) -> None:
        self.passing = max(self.passing, rise - max(live - self._live, 0))
        self.standing, self._live = max(self.standing, live), live


levels = Levels()


class _Change(NamedTuple):
    when: int
    size: int
    by: int


class Sizes:
    """A round is compared with the last that had the same events, and took the same of the script's branches."""

    def __init__(self) -> None:
        # The round and its size.
        self._latest: dict[Hashable, tuple[int, int]] = {}
        self._changes: dict[Hashable, list[_Change]] = {}
        # The sizes that those changes led from or to, and the sizes of all rounds.
        self._varied: set[int] = set()
        self._all: list[int] = []
        self._most = 0

    def see(self, events: Hashable, branches: Hashable, when: int, size: int, news: int) -> bool:
        """Whether the loop must run on, to show where a change leads. The round `news` explains any that follows it."""
        kind = (events, branches) if len(self._latest) < _MOST_KINDS or (events, branches) in self._latest else events
        earlier, before = self._latest.get(kind, (when, size))
        self._latest[kind] = when, size
        is_record, self._most = size > self._most * (1 + _NEAR), max(size, self._most)
        self._all.append(size)
        if size == before or news >= earlier:
            return False
        self._varied |= {before, size}
        changes = self._changes.setdefault(kind, [])
        changes.append(_Change(when, size, size - before))
        is_open = _go(changes, 1) or not (_go(changes, -1) or self._is_capped())
        is_open &= abs(size - before) > size * _ALIKE or (len(changes) < _FEW and len(self._varied) <= _FEW)
        return is_record or (is_open and sum(map(len, self._changes.values())) < _MOST_AWAITED)

    def have_changed(self) -> bool:
        return bool(self._changes)

    def are_rising(self) -> bool:
        return any(map(_keep_rising, self._changes.values()))

    def are_varied(self) -> bool:
        return len(self._varied) > _FEW and min(self._varied) < max(self._varied) * (1 - _ALIKE)

    def _is_capped(self) -> bool:
        least = max(it.size for changes in self._changes.values() for it in changes) * (1 - _NEAR)
        return sum(size >= least for size in self._all) >= _FEW

    def conclude(self, loop: Site, has_end: bool, is_speeding: bool) -> None:
        """Rising sizes are greatest in the last round, if there is one and their cause was moved on with the loop."""
        is_bounded, more = has_end and not is_speeding, 0.0
        for kind, changes in self._changes.items():
            rises, (end, _) = [it for it in changes if it.by > 0], self._latest[kind]
            keeps_rising = _keep_rising(changes)
            if keeps_rising and not is_bounded:
                more = math.inf
            elif keeps_rising and _has_slowed(rises):
                due = rises[0].size + _first_pace(rises) * (end - rises[0].when)
                more = max(more, due - max(it.size for it in rises) if is_bounded else math.inf)
            elif not (_go(changes, 1) or _go(changes, -1)) and self.are_varied() and not self._is_capped():
                account.doubt("varying", loop)
        if more:
            more = max(more, account.doubts.get(("rising", loop), {}).get("more", 0))
            account.doubt("rising", loop, more=round(min(more, _UNBOUNDED)))


def _keep_rising(changes: list[_Change]) -> bool:
    return len(changes) >= _FEW and _go(changes, 1)


def _first_pace(changes: list[_Change]) -> float:
    return sum(it.by for it in changes[1:_FEW]) / (changes[_FEW - 1].when - changes[0].when)


def _has_slowed(changes: list[_Change]) -> bool:
    """Whether their pace is less than half of what it was at first."""
    return sum(it.by for it in changes[1:]) / (changes[-1].when - changes[0].when) < _first_pace(changes) / 2


def _go(changes: list[_Change], direction: int) -> bool:
    """Whether nearly all go one way, and the last is as far as any."""
    astray = sum(change.by * direction < 0 for change in changes)
    return astray * 8 <= len(changes) and changes[-1].size * direction == max(it.size * direction for it in changes)
