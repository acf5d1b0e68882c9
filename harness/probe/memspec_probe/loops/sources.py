"""Moves iterators past the skipped rounds. Each is followed where it is drawn from, as a counter is where it is set."""

import ast
import collections
import contextlib
import itertools
import operator
import sys
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from ..core import sites
from ..rewrite import files
from ..rewrite.plain import HOOKS
from . import account, items, places, tracks
from .places import Place
from .tracks import Kind, Track

_RANGES: tuple[type, ...] = (type(iter(range(0))), type(iter(range(1 << 64))))
_LISTS: tuple[type, ...] = (type(iter([])), type(iter(())))
_WRAPPERS: tuple[type, ...] = (enumerate, zip, map)
_MOST_BANKED, _LONGEST = 2_000_000, 1 << 62
# A line whose iterators are never drawn from twice makes a new one each time, which need not be moved on.
_MOST_IDLE_BANKS = 2
# What these give depends on what the loop's body has done.
_RESPONSIVE: tuple[type, ...] = (itertools.groupby, itertools.takewhile, itertools.dropwhile, type(iter(int, 0)))
_RESPONSIVE += (type(iter({}.items())), type(iter({}.values())), type(iter(collections.OrderedDict().items())))
# The last item is drawn when one is left.
END = -1

# Iterators of these types move themselves, as a DataLoader's does.
self_moving: set[type] = set()
# While a stream is looked through, the ranges that it draws from.
ranges_drawn: list[Any] | None = None
_banks_filling = 0
# By its `id`: an iterator that could not be moved on itself, and what stands in for it.
_replaced: dict[int, tuple[Any, Any]] = {}


def left(iterator: Any) -> int | None:
    """How many items are to come at most, if that can be told."""
    kind = type(iterator)
    if kind in _WRAPPERS:
        return min((count for part in _parts(iterator) if (count := left(part)) is not None), default=None)
    return min(iterator.__length_hint__(), _LONGEST) if kind in (*_RANGES, *_LISTS) else None


def _parts(iterator: Any) -> list[Any]:
    return [part for part in iterator.__reduce__()[1] if isinstance(part, Iterator)]


def current(iterator: Any) -> Any:
    """What stands in for it since a skip, or itself."""
    if not _replaced:
        return iterator
    # None may outlive the script's own use of it.
    alone = _references((object(), None))
    for key, entry in list(_replaced.items()):
        if _references(entry) <= alone + (type(entry[1]) is _Bank):
            _replaced.pop(key, None)
    while id(iterator) in _replaced:
        iterator = _replaced[id(iterator)][1]
    if type(iterator) in _WRAPPERS:
        return _rebuilt(iterator, [current(it) if isinstance(it, Iterator) else it for it in iterator.__reduce__()[1]])
    return iterator


def _rebuilt(wrapper: Any, parts: list[Any]) -> Any:
    """The same around these, unless they are what it has."""
    kind, given, *state = wrapper.__reduce__()
    if all(new is old or (type(new) is int and new == old) for new, old in zip(parts, given, strict=True)):
        return wrapper
    wrapper = kind(*parts)
    for strictness in state:
        wrapper.__setstate__(strictness)
    return wrapper


def _references(entry: tuple[Any, Any]) -> int:
    return sys.getrefcount(entry[0])


def follow(place: Place, iterator: Any) -> Any:
    """Call it before each draw. It gives what to draw from, now and later."""
    if (moved := _moved(place, current(iterator))) is not iterator:
        _replaced[id(iterator)] = iterator, moved
    return moved


def _moved(place: Place, iterator: Any) -> Any:
    kind = type(iterator)
    if kind in _WRAPPERS:
        given = iterator.__reduce__()[1]
        parts = [follow(place, part) if isinstance(part, Iterator) else part for part in given]
        if kind is enumerate:
            parts[1] = _count(place, parts[1])
        iterator = _rebuilt(iterator, parts)
    elif kind is itertools.count:
        with contextlib.suppress(ValueError):
            start, *step = ast.literal_eval(repr(iterator)[len("count") : -1] + ",)")
            if (moved := _count(place, start)) != start:
                iterator = itertools.count(moved, *step)
    elif kind in (*_RANGES, *_LISTS):
        _follow_sequence(place, iterator)
    elif kind is _Bank:
        iterator.follow(place)
    elif not moves_itself(iterator):
        track = tracks.at(place, Kind.SOURCE, 0)
        track.note(track.value + 1 if not (count := operator.length_hint(iterator)) else -count)
        track.goals, track.is_stuck = None, track.is_stuck or kind in _RESPONSIVE
        if track.idle_banks == _MOST_IDLE_BANKS and not track.is_stuck:
            track.goals = ()
        elif track.is_asked and not track.is_stuck:
            iterator, track.idle_banks = _Bank(iterator, place, track), track.idle_banks + 1
    return iterator


def note_range(iterator: Any) -> None:
    if ranges_drawn is not None and type(iterator) in _RANGES and iterator not in ranges_drawn:
        ranges_drawn.append(iterator)


@contextlib.contextmanager
def noting_ranges() -> Iterator[list[Any]]:
    global ranges_drawn
    ranges_drawn = []
    try:
        yield ranges_drawn
    finally:
        ranges_drawn = None


def run_out(ranges: list[Any], keep: int) -> int:
    """Moves the longest of these to near its end, and says how far."""
    longest = max(ranges, key=left, default=None)  # type: ignore[arg-type]
    if (count := (left(longest) or 0) - keep) > 0:
        _advance(longest, count)
    return max(count, 0)


def _advance(iterator: Any, count: int) -> None:
    """From 3.12, a range's iterator gives up its source as it goes, and so stands at 0."""
    iterator.__setstate__(((*iterator.__reduce__(), 0)[2] or 0) + count)


def is_banking() -> bool:
    return _banks_filling > 0


def _count(place: Place, value: Any) -> Any:
    track = tracks.at(place, Kind.COUNTER, value)
    track.note(value := track.caught_up(value))
    return value


def _follow_sequence(place: Place, iterator: Any) -> None:
    if not (count := min(iterator.__length_hint__(), _LONGEST)):
        return
    track = tracks.at(place, Kind.SOURCE, -count)
    sequence = iterator.__reduce__()[1][0]
    if (more := min(int(track.caught_up(-count)) + count, count - 1)) > 0:
        _advance(iterator, more)
        count -= more
    if type(sequence) is range:
        track.goals = (END,)
    elif not track.is_asked or -count < track.value:
        track.goals = None
    if track.is_asked and track.goals is None:
        with unfollowed():
            found = items.stops(sequence, place.site)[0]
        track.goals = sorted({*(stop - len(sequence) for stop in found), END})
    track.note(-count)


def moves_itself(iterator: Any) -> bool:
    """The hooks in its own code see to that."""
    if type(iterator) in self_moving:
        return True
    is_generator = type(iterator) is GeneratorType
    code = iterator.gi_code if is_generator else getattr(getattr(type(iterator), "__next__", None), "__code__", None)
    file = code.co_filename if code else "<"
    return files.is_rewritten(file) or file.startswith(sites.PROBE) or (code is not None and HOOKS in code.co_names)


@contextlib.contextmanager
def unfollowed(is_fetching: bool = False) -> Iterator[None]:
    """Surrounds work that is no part of a round."""
    thread = places.thread
    was, thread.is_followed, thread.is_fetching = (thread.is_followed, thread.is_fetching), False, is_fetching
    try:
        yield
    finally:
        thread.is_followed, thread.is_fetching = was


class _Bank:
    """Any other iterator, drawn from ahead of time so that it can be moved on like a list."""

    def __init__(self, iterator: Any, place: Place, track: Track) -> None:
        global _banks_filling
        _banks_filling += 1
        self._rest, self._error = iterator, None
        banked: list[Any] = []
        self._stops: list[int] = []
        survey, work, self._has_end = items.Survey(), account.meter.work(), False
        with unfollowed():
            while len(banked) < _MOST_BANKED and survey.bytes < items.MOST_BYTES:
                try:
                    banked.append(next(iterator))
                except Exception as error:
                    self._has_end, self._error = True, None if isinstance(error, StopIteration) else error
                    break
                # Its items would be made on the card, or be the steps themselves.
                if account.meter.work() != work:
                    track.is_stuck = True
                    break
                if survey.count < items.MOST_ITEMS and (len(banked) == 1 or banked[-1] is not banked[-2]):
                    survey.add(items.measure(banked[-1]))
        _banks_filling -= 1
        self._site, self._is_stuck = place.site, track.is_stuck
        self._items, self._length = iter(banked), len(banked)
        if banked and not self._is_stuck:
            with unfollowed():
                self._stops = items.stops(banked)[0]
            if not self._has_end and survey.count > 1:
                survey.note_unread(place.site)

    def __iter__(self) -> "_Bank":
        return self

    def __next__(self) -> Any:
        for item in self._items:
            return item
        if self._error:
            raise self._error
        return next(self._rest)

    def follow(self, place: Place) -> None:
        """Past what was banked it stays behind, and so does whatever comes of its items."""
        count = operator.length_hint(self._items)
        if self._is_stuck or not count:
            track = tracks.at(place, Kind.SOURCE, 0)
            track.goals, track.is_stuck, track.idle_banks = None if self._is_stuck else (), self._is_stuck, 0
            track.note(track.value + 1 if self._is_stuck else 0)
            return
        # What was learnt of the bare iterator is dropped.
        track = tracks.at(place, Kind.SOURCE, -count)
        if track.container != (id(self), self._length):
            track.goals = ()
            track = tracks.renewed(track, -count)
            track.container = id(self), self._length
            track.goals = sorted({*(stop - self._length for stop in self._stops), END})
        if (more := min(int(track.caught_up(-count)) + count, count - 1)) > 0:
            _advance(self._items, more)
            count -= more
        track.note(-count)
