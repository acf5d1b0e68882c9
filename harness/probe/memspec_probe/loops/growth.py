"""Live bytes are counters too. This keeps account of what the skipped rounds would have added to them."""

import collections
import dataclasses
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import account
from .account import Stack
from .course import Course
from .follower import SIGHTINGS, Follower, Moment
from .tracks import Track

# Less than this in all is not worth a word.
NOTABLE = 1 << 20


@dataclasses.dataclass
class Leak:
    bytes: int
    per: str
    site: str
    found_at: int
    # What the loop needed by then.
    taken: int
    # Whether the loop that was left has no known end.
    is_endless: bool = False
    # Whether it was seen in no container, or grew unevenly, and so may stop unseen.
    is_doubtful: bool = False


class _Holder(NamedTuple):
    """The container that keeps a stack's blocks, and so bounds them."""

    track: Track
    each: float
    besides: float

    def bound(self) -> int:
        track = self.track
        return round(min(track.value + track.debt, track.most) * self.each + self.besides)


_found: dict[Stack, Leak] = {}
# What each stack would hold besides, had no round been skipped, and what it really held at the time.
_owed: dict[Stack, tuple[int, int]] = {}
_holders: dict[Stack, _Holder] = {}
# What a stack that grows unevenly could have taken besides, at up to twice its mean pace.
_leeway: collections.defaultdict[Stack, float] = collections.defaultdict(float)
# By card, the most that those stacks would have held at once, and the most that they really did.
_most_due: collections.defaultdict[int, dict[Stack, int]] = collections.defaultdict(dict)
_most_held: collections.Counter[int] = collections.Counter()
# By card, its peak so far and what was owed at the time.
_at_peak: dict[int, tuple[int, int]] = {}


class Growth:
    """Of one run of a loop."""

    def __init__(self) -> None:
        self._courses: dict[Stack, Course] = {}
        # The most that each has grown by in one round.
        self._steepest: collections.Counter[Stack] = collections.Counter()
        self._live = -1
        self._held: dict[Stack, int] = {}
        self._before: int | None = None
        self._rise = 0

    def see(self, now: Moment, rise: int) -> None:
        self._rise = rise
        live, self._live = self._live, account.meter.live()
        if live != self._live:
            self._held, _ = account.meter.census(())
        _note_peaks()
        _settle(self._held)
        for stack in self._held.keys() | self._courses.keys():
            size = self._size(stack)
            if stack not in self._courses:
                self._courses[stack] = Course(now.round, size) if self._before is None else Course(self._before, 0)
            course = self._courses[stack]
            if course.changes or size != course.last:
                if course.seen_at > now.landing:
                    self._steepest[stack] = max(self._steepest[stack], size - int(course.last))
                is_excused = max(now.news + 2, now.data + 1) >= now.round
                course.see(now.round, size, is_excused, course.seen_at < now.landing, now.is_stale)
            course.seen_at = now.round
        self._before = now.round

    def _size(self, stack: Stack) -> int:
        """As it would be in a whole run."""
        return self._held.get(stack, 0) + _owed.get(stack, (0, 0))[0]

    def rates(self) -> dict[Stack, float]:
        """The bytes a round of each stack that grows."""
        rates = {stack: it.pace() for stack, it in self._courses.items()}
        return {stack: rate for stack, rate in rates.items() if rate > 0}

    def is_learning(self) -> bool:
        """Whether a stack has just grown, and has yet to show its pace."""
        young = (it for stack, it in self._courses.items() if it.changes < SIGHTINGS and self._steepest[stack])
        is_regaining = any(it.is_regaining_pace() for it in self._courses.values())
        return is_regaining or any(it.has_just_changed() and not it.is_even for it in young)

    def are_all_held(self, hoards: Iterable[Follower]) -> bool:
        self._find_holders(hoards)
        return all(stack in _holders and _holders[stack].track.can_be_filled for stack in self.rates())

    def _find_holders(self, hoards: Iterable[Follower]) -> None:
        rates = self.rates()
        if rates.keys() <= _holders.keys():
            return
        kept = {address: (it, size) for it in hoards for address, size in it.track.storages}
        for address, stack in account.meter.census(kept)[1].items():
            hoard, size = kept[address]
            course = hoard.course
            items = course.pace()
            if stack in rates and items > 0:
                each = rates[stack] / items
                besides = self._size(stack) - (hoard.track.value + hoard.track.debt) * each
                _holders[stack] = _Holder(hoard.track, each, besides)
            elif stack in rates and stack not in _holders and not course.changes and hoard.track.is_ring:
                _holders[stack] = _Holder(hoard.track, size, 0)

    def owe(self, now: int, rounds: int | None, hoards: Iterable[Follower], per: str, each: float, count: int) -> None:
        """These many rounds are skipped, or an unknown number. A round has `each` steps, batches or epochs."""
        self._find_holders(hoards)
        rates = self.rates()
        for card in {stack.card for stack in rates}:
            here = {stack: rate for stack, rate in rates.items() if stack.card == card}
            stack = max(here, key=here.__getitem__)
            # An outer loop sees again what an inner one has found.
            if stack not in _found:
                # The peak so far may have come of something that will not come again.
                taken = min(account.meter.taken(card, True), account.meter.taken(card, False) + self._rise)
                _found[stack] = Leak(round(sum(here.values()) / each), per, stack.site, count, taken)
            course = self._courses[stack]
            _found[stack].is_doubtful |= stack not in _holders or not course.is_trusted() or course.falls_unevenly()
            _found[stack].is_endless |= rounds is None and not course.period
        _note_peaks()
        if rounds is None:
            return
        for stack, rate in rates.items():
            course = self._courses[stack]
            more = course.at(now + rounds) - course.at(now) if course.is_trusted() else rate * rounds
            _leeway[stack] += 0 if course.is_trusted() else max(min(rate, self._steepest[stack] - rate), 0) * rounds
            _owed[stack] = max(_owed.get(stack, (0, 0))[0] + round(more), 0), self._held.get(stack, 0)

    def settle(self) -> None:
        """Call it once the containers have their debts."""
        _settle(self._held)


def _note_peaks() -> None:
    for card in {stack.card for stack in _found}:
        if (peak := account.meter.taken(card, at_peak=True)) > _at_peak.get(card, (0, 0))[0]:
            _at_peak[card] = peak, sum(owed for stack, (owed, _) in _owed.items() if stack.card == card)


def _replaced(stack: Stack, held: dict[Stack, int]) -> int:
    """The bytes that other lines have put in the place of its own, as in a replay buffer that is full."""
    rings = (it for it, (track, *_) in _holders.items() if track.is_ring and track.owner == _holders[stack].track.owner)
    return 0 if _holders[stack].track.is_ring else sum(held.get(it, 0) + _owed.get(it, (0, 0))[0] for it in rings)


def _settle(held: dict[Stack, int]) -> None:
    for stack, (owed, then) in list(_owed.items()):
        # The script has let go of it, as of a list that lasts an epoch.
        if held.get(stack, 0) < then / 2 and not (stack in _holders and _holders[stack].track.step == 0):
            del _owed[stack]
        elif stack in _holders:
            _owed[stack] = (
                max(min(owed, _holders[stack].bound() - _replaced(stack, held) - held.get(stack, 0)), 0),
                then,
            )
    for card in {stack.card for stack in _owed}:
        here = {stack: held.get(stack, 0) for stack in _owed if stack.card == card}
        due = {stack: size + _owed[stack][0] for stack, size in here.items()}
        _most_due[card] = max(_most_due[card], due, key=lambda sizes: sum(sizes.values()))
        _most_held[card] = max(_most_held[card], sum(here.values()))


def worst(card: int) -> dict[str, Any] | None:
    """The leak that matters most on a card, if there is any."""
    here, due = [stack for stack in _found if stack.card == card], _most_due[card]
    if not here:
        return None
    stack = max(here, key=lambda stack: (_found[stack].is_endless, due.get(stack, 0), _found[stack].bytes))
    unmeasured = max(sum(due.values()) - _most_held[card], _at_peak[card][1])
    leeway = sum(min(_leeway[it], size, _room(it) - size) for it, size in due.items())
    return dataclasses.asdict(_found[stack]) | {"unmeasured": unmeasured, "leeway": max(round(leeway), 0)}


def _room(stack: Stack) -> float:
    """The most that its container could hold."""
    if (holder := _holders.get(stack)) is None:
        return math.inf
    return (holder.track.value if holder.track.is_ring else holder.track.most) * holder.each + holder.besides
