"""Tells a count that lives across rounds from a number that each round works out afresh, such as a batch's total.

An update carries on a count if its old value is one that an earlier update left. Otherwise a new count is born.
"""

from typing import Any

from . import items, tracks
from .course import Number
from .tracks import Track

# By site, the value that an update under way has read.
_olds: dict[str, Number | None] = {}
# The values that updates have left, each with the segment in which its count was born.
_births: dict[Number, int] = {}


def note_old(site: str, value: Any) -> Any:
    _olds[site] = None if items.is_array(value) else items.number(value)
    return value


def inherit(site: str, track: Track, new: Number) -> None:
    """Call it before the track notes its new value. One whose old value was not seen is taken to be as old as any."""
    old = _olds.pop(site, None)
    if old is None:
        track.born = 0
    elif old == 0:
        track.born = tracks.segment
    elif old != track.value or not track.updated:
        track.born = _births.get(old, tracks.segment)
    if old != new:
        track.updated = tracks.segment
    _births.pop(track.value, None)


def hand_on(track: Track, value: Number) -> None:
    """An update has left this value, or a skip has."""
    _births[value] = track.born
