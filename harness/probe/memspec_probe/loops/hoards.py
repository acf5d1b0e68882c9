"""Counters and growing containers, which catch up on the skipped rounds when they are next changed."""

import collections
import itertools
import math
import sys
from types import FrameType
from typing import Any

from ..core import sites
from . import account, items, lineage, places, tracks
from .course import Number
from .places import Place
from .tracks import HUGE, Kind, Track

SEQUENCES = (list, collections.deque)
# A list gets no more copies than this, and of no longer a pattern.
_MOST_FILLED, _LONGEST_PATTERN = 5_000_000, 1024
# What is kept may refer to the whole program.
_MOST_PARTS = 1024
# A shorter list of the user's is full before any round is skipped.
_LEAST_RING = 8

# The skip for which a counter was last paid, and its value before and after.
_last_payment: tuple[int, Number, Number] = 0, 0, 0


def count(site: str, frame: FrameType, value: Any) -> Any:
    """The new value of something that was computed from its old one."""
    if items.is_array(value):
        if value.shape and account.meter.storage(value) is None:
            _note_unfillable(places.find(site, frame), len(value), value)
        return value
    if type(value) is list:
        keep(places.find(site, frame), value, value[-1:])
    is_number = isinstance(value, (int, float)) or "numpy" in type(value).__module__
    if not is_number or (known := items.number(value)) is None or not abs(known) < HUGE:
        return value
    place = places.find(site, frame)
    if not place.series:
        # It may have been found at the head of its loop, where debts are paid.
        place.site = sites.of(frame)
    track = tracks.at(place, Kind.COUNTER, known)
    lineage.inherit(site, track, known)
    track.note(moved := track.caught_up(known))
    lineage.hand_on(track, moved)
    track.logarithm = math.log(moved) if moved > 0 else None
    return value if moved == known else type(value)(moved)


def debtor(site: str, frame: FrameType) -> Track | None:
    """A line that updates several things in a round has them catch up one by one."""
    found = tracks.of(places.find(site, frame), Kind.COUNTER)
    return found[0] if len(found) == 1 and found[0].is_in_debt() else None


def paid(site: str, frame: FrameType, value: Any) -> Any:
    """The counter as it would stand at the start of this round."""
    global _last_payment
    if (track := debtor(site, frame)) is None or (known := items.number(value)) is None or items.is_array(value):
        return value
    track.is_prompt = True
    skips, before, after = _last_payment
    # Each of the lines that add to one counter has seen what the others add, so only the greatest debt is paid.
    is_same = (skips, after) == (account.skips, known) and abs(before - track.value) < abs(known - track.value)
    before = before if is_same else known
    after = max(known, track.caught_up(before), key=lambda it: abs(it - before))
    _last_payment = account.skips, before, after
    lineage.hand_on(track, after)
    return type(value)(after)


def drain(place: Place, container: Any, is_from_front: bool) -> None:
    """Call it before an item is taken, so that it is the one which a whole run would take."""
    for track in tracks.of(place, Kind.HOARD)[:1] if isinstance(container, SEQUENCES) else ():
        if track.debt < 0:
            _resize(track, container, is_from_front)


def keep(place: Place, container: Any, added: Any, is_from_front: bool = False) -> None:
    """Call it once the container has been changed."""
    if not isinstance(container, SEQUENCES):
        return _note_unfillable(place, len(container), added)
    track = tracks.at(place, Kind.HOARD, len(container))
    track.owner, track.most = id(container), getattr(container, "maxlen", None) or math.inf
    _resize(track, container, is_from_front)
    track.note(len(container) + track.lag)
    if added is None and track.step < 0:
        _note_shrinking(track, container, is_from_front)
    _note_contents(track, added)
    if track.most < math.inf and track.storages:
        track.goals = (track.most,)


def _shortfall(track: Track, length: int) -> int:
    """The items that the skipped rounds would have added. Those that are not made up for go to its `lag`."""
    if length < (track.value - track.lag) / 2:
        track.lag = 0
    due = length + track.lag
    return int(track.caught_up(due)) - due


def _resize(track: Track, container: Any, is_from_front: bool) -> None:
    """It gets copies of its latest items, which take no memory of their own."""
    length = len(container)
    owed = _shortfall(track, length)
    more = int(max(min(owed, track.most - length), 1 - length)) if length else 0
    track.value += more - owed
    if more > 0:
        filled = min(more, max(_MOST_FILLED - length, 0))
        newest_first = container if is_from_front else reversed(container)
        pattern = list(itertools.islice(newest_first, min(track.pattern, _LONGEST_PATTERN)))[::-1]
        container.extend(itertools.islice(itertools.cycle(pattern), filled))
        track.lag += more - filled
    elif type(container) is list:
        del container[slice(0, -more) if is_from_front else slice(length + more, length)]
    else:
        for _ in range(-more):
            del container[0 if is_from_front else -1]


def _keep_under(place: Place, table: dict[Any, Any], key: int, value: Any) -> None:
    """The keys of the skipped rounds go on from the last."""
    track = tracks.at(place, Kind.HOARD, length := len(table))
    previous, stride = track.keys
    if (more := _shortfall(track, length)) > 0:
        keys = itertools.islice(itertools.count(previous + stride, stride), min(more + 1, _MOST_FILLED))
        table.update(dict.fromkeys(keys, value))
        track.lag += more - (len(table) - length)
    track.keys = key, stride if more > 0 or key == previous else key - previous
    track.note(len(table) + track.lag)
    _note_contents(track, value)


def _note_shrinking(track: Track, container: Any, is_from_front: bool) -> None:
    """It is a source of what it has left."""
    if track.container is None or track.container[0] != id(container):
        track.container = id(container), len(container)
        found = items.stops(list(container), track.place.site)[0] if container else []
        track.goals = sorted({0, *(len(container) - 1 - stop if is_from_front else stop for stop in found)})


def _note_unfillable(place: Place, length: int, added: Any) -> None:
    track = tracks.at(place, Kind.HOARD, length)
    more = _shortfall(track, length)
    track.lag, track.can_be_filled = track.lag + more, False
    track.note(length + track.lag)
    _note_contents(track, added)


def _note_contents(track: Track, added: Any) -> None:
    """Most containers last for one round, and have the same length each time that a line sees them."""
    if added is not None and (track.step or track.is_ring or track.storages):
        arrays = [part for _, part in itertools.islice(items.parts(added), _MOST_PARTS) if items.is_array(part)]
        storages = list(map(account.meter.storage, arrays))
        track.storages, track.has_host_arrays = [it for it in storages if it], None in storages


class Owner:
    """Stands for what an attribute or an item is stored in, for that one statement."""

    __slots__ = ("_state",)

    def __init__(self, site: str, thing: Any) -> None:
        _STATE.__set__(self, (site, thing))

    def __getattribute__(self, name: str) -> Any:
        site, thing = _STATE.__get__(self)
        return lineage.note_old(site, getattr(thing, name))

    def __getitem__(self, key: Any) -> Any:
        site, thing = _STATE.__get__(self)
        return lineage.note_old(site, thing[key])

    def __setattr__(self, name: str, value: Any) -> None:
        site, thing = _STATE.__get__(self)
        setattr(thing, name, count(site, sys._getframe(1), value))

    def __setitem__(self, key: Any, value: Any) -> None:
        (site, thing), frame = _STATE.__get__(self), sys._getframe(1)
        thing[key] = value if site.endswith("k") else count(site, frame, value)
        if site.endswith("k") and isinstance(thing, dict) and type(key) is int:
            _keep_under(places.find(site, frame), thing, key, value)
        elif site.endswith("k") and isinstance(thing, dict) and items.key_number(key) is not None:
            _note_unfillable(places.find(site, frame), len(thing), value)
        elif site.endswith("k") and type(thing) is list and len(thing) >= (_LEAST_RING if "u" in site else items.LONG):
            track = tracks.at(places.find(site, frame), Kind.HOARD, len(thing))
            track.owner, track.is_ring, track.debt = id(thing), True, 0
            track.note(len(thing))
            _note_contents(track, value)


_STATE: Any = vars(Owner)["_state"]
