"""Skips the rest of a training loop once its memory has settled, or else ends the run.

A loop over a range or a long list is moved on to its last round, so that the script goes on to what follows. Any other
is left by way of its `counters`, if it has some.
"""

import collections
import itertools
import math
import operator
from collections.abc import Hashable, Iterator
from types import FrameType
from typing import Any

from . import batches, counters, journal, landmarks, passes, progress, running, settling, sites, steps, trainers

# A range that is longer stands for a loop with no end.
_ENDLESS = 1 << 40
# A loop with this many rounds left also stops at a round number, for the tests that its callees make.
_MANY = 2000
# A shorter list may hold settings to try, rather than data.
_LONG_LIST = 100

_counted: dict[Hashable, "_Counted"] = {}
_open: dict[Hashable, "_Open"] = {}
# By call of `step`: the rounds that were left of each loop of known length around it, the outermost first.
_left: dict[Hashable, list[int]] = {}
_skipped: collections.Counter[str] = collections.Counter()


def install() -> None:
    steps.listeners.append(_on_update)
    passes.install()


def note_skipped() -> None:
    journal.skipped[:0] = [*passes.describe(), *(f"{count:,} {what}" for what, count in _skipped.items())]


def _on_update() -> None:
    progress.show("training")
    if not settling.is_on():
        return
    stack = [frame for frame in sites.frames() if not sites.is_plumbing(frame)][::-1]
    moved = counters.follow(stack)
    left: list[int] = []
    is_in_sweep = False
    for frame in stack:
        for loop, sources in itertools.groupby(running.iterators(frame), key=operator.itemgetter(0)):
            iterators = [iterator for _, iterator in sources]
            is_in_sweep |= any(type(iterator) in running.SWEEPS for iterator in iterators)
            finite = list(filter(running.has_length, iterators))
            left += map(operator.length_hint, finite)
            for place, iterator in enumerate(finite if _can_skip(finite) else ()):
                key, ahead = (frame.f_code, loop, place), _ahead(iterator)
                if key not in _counted or not _counted[key].goes_on_with(ahead):
                    _counted[key] = _Counted(key, ahead)
                _counted[key].notice(frame, loop, iterator)
    _notice_open_loops(tuple((frame.f_code, frame.f_lineno) for frame in stack), left, moved, is_in_sweep)


def _notice_open_loops(path: Hashable, left: list[int], moved: int, is_in_sweep: bool) -> None:
    """One is inside those of known length if none of them has moved, and outside if they have started again."""
    earlier, _left[path] = _left.get(path, left), left
    if left != earlier:
        _open.pop((path, "inside"), None)
    if left >= earlier:
        key = path, "inside" if left == earlier else "outside"
        if key not in _open or _open[key].is_over():
            _open[key] = _Open(key)
        _open[key].notice(moved, may_end_run=not is_in_sweep and (left > earlier or not any(left)))


def _can_skip(iterators: list[Any]) -> bool:
    """Lists that are zipped would fall out of step."""
    if len(iterators) == 1 and type(iterators[0]) in running.LIST_ITERATORS:
        return len(_source(iterators[0])) >= _LONG_LIST
    return all(type(iterator) is running.RANGE_ITERATOR for iterator in iterators)


def _source(iterator: Any) -> Any:
    return iterator.__reduce__()[1][0]


def _position(iterator: Any) -> int:
    """From 3.12, a range's iterator gives up its source as it goes, and so stands at 0."""
    return int((*iterator.__reduce__(), 0)[2] or 0)


def _ahead(iterator: Any) -> range:
    """The values that a range has yet to give, or the places in a list."""
    source = _source(iterator)
    return (source if type(source) is range else range(len(source)))[_position(iterator) :]


class _Counted:
    """One run of a loop over a range or a list. The rounds that it watches are those with an update."""

    def __init__(self, key: Hashable, ahead: range) -> None:
        self._watch = settling.Watch(key)
        self._end, self._first, self._left = ahead.stop, len(ahead), len(ahead) + 1
        # The values that are still to be visited, once it has settled.
        self._stops: set[int] | None = None
        self._values_per_round = 1.0
        # The steps that were left when it settled, until the counters have been sent through them for the last time.
        self._steps_left = 0.0

    def goes_on_with(self, ahead: range) -> bool:
        return not ahead or (ahead.stop == self._end and len(ahead) <= self._left)

    def notice(self, frame: FrameType, loop: running.Loop, iterator: Any) -> None:
        ahead = _ahead(iterator)
        is_new_round, self._left = len(ahead) != self._left, len(ahead)
        if not (is_new_round and ahead):
            return
        if self._stops is None:
            done = self._first - len(ahead)
            # Skipping less than half is not worth the doubt.
            if len(ahead) <= done + 1:
                return
            self._values_per_round = done / self._watch.rounds if done else 1
            self._watch.count_round(len(ahead) / self._values_per_round)
            if not (self._watch.is_done and passes.have_shown_largest()):
                return
            self._stops = {*_tested(frame, loop, ahead, done), *_largest(frame, iterator, ahead)}
            self._steps_left = len(ahead) / self._values_per_round * self._watch.steps_per_round
            counters.aim(self._steps_left)
        if self._steps_left and not (counters.are_on_their_way() or any(stop in ahead[:-1] for stop in self._stops)):
            counters.aim(self._steps_left, is_last=True)
            self._steps_left = 0
        count = min((ahead.index(stop) for stop in self._stops if stop in ahead), default=len(ahead) - 1)
        if count := min(settling.agree("rounds to skip", 0 if counters.are_on_their_way() else count)):
            iterator.__setstate__(_position(iterator) + count)
            self._left -= count
            self._watch.skip(count / self._values_per_round if count < _ENDLESS else None)
            _skipped[f"rounds of the loop at {sites.Site(frame.f_code.co_filename, loop.line)}"] += count


def _tested(frame: FrameType, loop: running.Loop, ahead: range, done: int) -> Iterator[int]:
    tests = list(landmarks.tests(frame, landmarks.Operand(loop.target)))
    if _MANY <= len(ahead) < _ENDLESS:
        tests.append(("%", 10 ** int(math.log10(len(ahead) // 2))))
    for sign, number in tests:
        if sign != "%" or number > done:
            yield from landmarks.turns(sign, number, ahead[0] - 1)


def _largest(frame: FrameType, iterator: Any, ahead: range) -> Iterator[int]:
    """The rounds that take the largest of a list, or of one that is as long as the range."""
    lists = running.variables(frame) if type(iterator) is running.RANGE_ITERATOR else [_source(iterator)]
    for samples in {id(it): it for it in lists if type(it) in (list, tuple) and ahead.step > 0}.values():
        if ahead[-1] < len(samples) <= ahead[-1] + 2 * ahead.step:
            yield from (place - (place - ahead[0]) % ahead.step for place in batches.largest(samples, ahead[0]))


class _Open:
    """One run of a loop of unknown length, such as `while`. Its rounds are passes, if the training makes any."""

    def __init__(self, key: Hashable) -> None:
        self._watch = settling.Watch(key)
        # How many optimizers had been made when it settled.
        self._optimizers: int | None = None
        self._is_in_last_round = False

    def is_over(self) -> bool:
        return self._optimizers not in (None, steps.optimizers()) and self._watch.rounds < settling.MODELS_TRIED

    def notice(self, moved: int, may_end_run: bool) -> None:
        if self._optimizers is not None and moved:
            self._watch.skip(moved / self._watch.steps_per_round)
            _skipped[f"steps of the loop around {sites.users()}"] += moved
        if passes.is_training_in_one():
            return
        if self._optimizers is None:
            # Where the run would have to be ended, it first gets longer to show what else it does.
            self._watch.count_round(None, is_patient=not (counters.are_present() or trainers.is_in_lightning()))
            if not (self._watch.is_done and passes.have_shown_largest()):
                return
            self._optimizers = steps.optimizers()
            counters.aim(math.inf)
        if any(settling.agree("counters", counters.are_on_their_way(even_slowly=True))):
            self._is_in_last_round = False
        elif not self._is_in_last_round:
            # The script may yet leave the loop by itself.
            self._is_in_last_round = True
            trainers.end_lightning(self._watch)
        elif may_end_run:
            self._watch.skip(None)
            journal.skipped.append(
                f"all that follows step {steps.count():,}, where the run was ended at {sites.users()}"
            )
            journal.stop(None)
