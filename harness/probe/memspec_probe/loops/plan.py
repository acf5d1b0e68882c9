"""How many rounds can be left out before one that must be run."""

import collections
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator

from .follower import Follower, Need, Rhythm

# Coincidences are looked for this many periods ahead, and so many of them are run.
_PERIODS, _MOST_COINCIDENCES = 2048, 24
_TRIES = 64
# Less than any fraction of a round that a rhythm has.
_SLACK = 1e-6


class Plan:
    def __init__(self) -> None:
        # Those that have been run since the loop last did something new.
        self._rounds: list[int] = []
        self._coincidences: list[int] | None = None
        self._times = 1

    def note(self, when: int) -> None:
        self._rounds.append(when)

    def renew(self) -> None:
        self._rounds, self._coincidences = self._rounds[-1:], None

    def target(self, followers: list[Follower], now: int, need: Need) -> int | None:
        """The next round in which something happens that has not been seen."""
        stops = {it: stop for it in followers if (stop := it.next_stop(now, need)) is not None}
        is_due = self._coincidences is None or need.together > self._times
        if is_due and not any(it.is_recurrent() and stops[it] == min(stops.values()) for it in stops):
            rhythms, self._times = {rhythm for it in followers if (rhythm := it.rhythm(now))}, need.together
            self._coincidences = _coincidences(list(rhythms), self._rounds, now, self._times)[:_MOST_COINCIDENCES]
        target = min((*stops.values(), *(when for when in self._coincidences or () if when > now)), default=None)
        for follower in (it for it in stops if stops[it] == target):
            follower.aim(stops[follower])
        return target


def rounds_to_skip(followers: list[Follower], now: int, target: int, lead: int) -> int:
    """The `lead` rounds before a stop are run too, for counters to catch up in."""
    # The loop may be left in the round of a bound, before it gets to what recurs.
    last_sure = target - any(it.aims_at_bound(target) for it in followers)
    lasts = [it.last_stop_before(last_sure, now) for it in followers]
    rhythms = {rhythm for it in followers if it.track.place.is_users and (rhythm := it.rhythm(now))}
    lasts += (_last_together(pair, now, last_sure) for pair in itertools.combinations(rhythms, 2))
    # What recurs within a few rounds is met by running those.
    rounds = min((target, *(last for last in lasts if last is not None and last > now))) - now - 1 - lead
    teeth = [tooth for it in followers if (tooth := it.tooth(now))]
    for _ in range(_TRIES):
        excess = max((rounds % period - room for period, room in teeth), default=0)
        if excess <= 0 or rounds <= 0:
            return max(rounds, 0)
        rounds -= excess
    common = math.lcm(*(period for period, _ in teeth))
    return max(rounds // common * common, min(rounds, *(room for _, room in teeth)))


def _last_together(pair: tuple[Rhythm, Rhythm], now: int, target: int) -> int | None:
    """The last round before the target in which one begins while the other is on."""
    short, long = sorted(pair, key=lambda it: it.period)
    last = long.start + math.floor((target - long.start) / long.period) * long.period
    times = (last - count * long.period for count in range(min(math.ceil((last - now) / long.period), _PERIODS)))
    return next((math.ceil(time - _SLACK) for time in times if _is_on(short, time)), None)


def _is_on(rhythm: Rhythm, time: float) -> bool:
    return (time - rhythm.start + _SLACK) % rhythm.period < rhythm.width


def _coincidences(rhythms: list[Rhythm], run: list[int], now: int, times: int) -> list[int]:
    """The next rounds of each combination, until it has been run so many times."""
    rhythms = [it for it in rhythms if it.width < it.period]
    if len(rhythms) < 2:
        return []

    def combination(time: float) -> tuple[bool, ...]:
        return tuple(_is_on(it, time) for it in rhythms)

    counts: collections.Counter[tuple[bool, ...]] = collections.Counter()
    for when in run[-_PERIODS:]:
        counts.update(set(map(combination, (when, *_edges(rhythms, when - 1, when, 2)))))
    are_whole = all(it.period == round(it.period) for it in rhythms)
    cycle = math.lcm(*(round(it.period) for it in rhythms)) if are_whole else math.inf
    found: list[int] = []
    for time, _ in itertools.groupby(_edges(rhythms, now, now + times * cycle, _PERIODS)):
        if counts[which := combination(time)] < times:
            counts[which] += 1
            found.append(math.ceil(time - _SLACK))
    return found


def _edges(rhythms: Iterable[Rhythm], after: float, until: float, most: int) -> Iterator[float]:
    """In order, and up to `most` periods of each."""

    def recurrences(edge: float, period: float) -> Iterator[float]:
        first = edge + (math.floor((after - edge + _SLACK) / period) + 1) * period
        return (first + count * period for count in range(most))

    edges = [(edge, it.period) for it in rhythms for edge in {it.start, it.start + it.width * (it.width > 1)}]
    return itertools.takewhile((until + _SLACK).__ge__, heapq.merge(*itertools.starmap(recurrences, edges)))
