"""Cuts a long pass over a DataLoader short, once it has looked ahead for the largest batch and served that."""

import contextlib
import copy
import functools
import inspect
import itertools
import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, dataloader, default_collate

from . import batches, counters, journal, progress, running, runtime, settling, sites, steps
from .patching import Function, replace

# A look ahead takes in no more than this.
_MOST_BYTES = 256 << 20
# Samples that are stacked as they are must all be of one size, at least within a batch.
_MOST_STACKED_SAMPLES = 5_000
# Up to this many samples, the look is spread over the whole pass.
_FARTHEST = 20_000_000
# The host's work, as `settling` counts it.
_SAMPLE_WORK, _BYTES_PER_WORK, _WORKER_WORK = 2, 8192, 1000
# A pass that has not been drawn from in this many updates has been abandoned.
_STALE = 64
_ITERATING = ("FOR_ITER", "SEND", "YIELD_FROM")
_VARIED = "batches differ in size, so a whole pass may leave more gaps and reserve more"


@dataclass
class _Tally:
    """Of the passes that one line makes over data of one length."""

    skipped: int = 0
    passes: int = 0
    seen: int = 0
    has_looked_ahead: bool = False
    # Some trainers draw all the batches of a step before they run one, which looks like a pass that does not train.
    trains: bool = False


_tallies: dict[tuple[sites.Site, int | None], _Tally] = {}
_passes: weakref.WeakKeyDictionary[Any, "_Pass"] = weakref.WeakKeyDictionary()
# The loaders whose largest batch has been run.
_surveyed: weakref.WeakSet[DataLoader[Any]] = weakref.WeakSet()


def install() -> None:
    replace(DataLoader, "__iter__", _begin)
    replace(dataloader._BaseDataLoaderIter, "__next__", _next)


def is_training_in_one() -> bool:
    """Whether a pass is feeding the training, and will come to an end by itself."""
    return any(it.is_feeding() and (it.can_be_cut or not it.has_shown_largest()) for it in _passes.values())


def have_shown_largest() -> bool:
    return all(it.has_shown_largest() for it in _passes.values() if it.is_feeding())


def is_at_cut() -> bool:
    """Whether a pass that feeds the training has served the last batch before its cut."""
    return any(it.is_feeding() and it.is_at_cut() for it in _passes.values())


def describe() -> Iterator[str]:
    for (site, length), tally in _tallies.items():
        if tally.passes:
            over = f"{'a pass' if tally.passes == 1 else f'{tally.passes} passes'} over the DataLoader at {site}"
            if length is None:
                yield f"the rest of {over}; the sizes of its first {tally.seen:,} batches were seen"
            else:
                yield f"{tally.skipped:,} batches in {over}; the sizes of {tally.seen:,} of its {length:,} were seen"
        elif tally.has_looked_ahead and tally.seen != length:
            yield f"the DataLoader at {site}, but for {tally.seen:,} batches whose sizes were seen"


def _begin(begin: Function, loader: DataLoader[Any]) -> Any:
    iterator = begin(loader)
    if settling.is_on() and isinstance(iterator, dataloader._BaseDataLoaderIter):
        settling.spend(loader.num_workers * _WORKER_WORK)
        _passes[iterator] = _Pass(loader)
    return iterator


def _next(fetch: Function, iterator: Any) -> Any:
    if iterator in _passes and settling.is_on():
        return _passes[iterator].serve(iterator, functools.partial(fetch, iterator))
    return fetch(iterator)


class _Pass:
    """A round of it is an update of the weights, or a batch if it does not train."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader, self._length = weakref.ref(loader), _length(loader)
        self._samples = getattr(loader.batch_sampler, "batch_size", None) or 1
        self._is_stacked = loader.collate_fn is default_collate and self._samples > 1
        self._in_flight = loader.num_workers * (loader.prefetch_factor or 0)
        self._can_be_thinned = not isinstance(loader.dataset, IterableDataset)
        self._site = sites.users()
        self._tally = _tallies.setdefault((self._site, self._length), _Tally())
        self._watch = settling.Watch((self._site, self._length))
        self._served, self._largest, self._varies = 0, batches.Size(0, 0), False
        self._updates, self._backwards, self._kernels = steps.updates, steps.backwards, runtime.kernels.value
        self._trains = self._has_ended = self._has_aimed = False
        self.can_be_cut = True
        # What is left to serve once it has settled.
        self._tail: list[Any] | None = None
        # Stands in for the batches that the look ahead used up.
        self._spare: Any = None

    def is_feeding(self) -> bool:
        is_recent = steps.updates - self._updates < _STALE
        return self._trains and self._watch.rounds > 0 and is_recent and not self._has_ended

    def has_shown_largest(self) -> bool:
        return self._loader() in _surveyed or self._tail == []

    def is_at_cut(self) -> bool:
        return self.can_be_cut and self._tail == []

    def serve(self, iterator: Any, fetch: Callable[[], Any]) -> Any:
        if self._tail is None:
            self._count_round()
            if self._watch.is_done and all(
                settling.agree("cut", self._is_worth_cutting() and self._has_met_landmarks())
            ):
                self._wind_up(iterator, fetch)
        self._updates = steps.updates
        try:
            batch = self._draw(fetch)
        except StopIteration:
            self._has_ended = True
            self._note_surveyed()
            raise
        self._served += 1
        if self._served == self._length or self._tail == []:
            self._note_surveyed()
        if self._tail is None:
            self._size_up(batch)
            self._tally.seen = max(self._tally.seen, self._served)
        return batch

    def _draw(self, fetch: Callable[[], Any]) -> Any:
        if self._tail:
            return self._tail.pop(0)
        if self.is_at_cut():
            raise StopIteration
        try:
            return fetch()
        except StopIteration:
            if self._spare is None or self._served >= (self._length or 0):
                raise
            return copy.deepcopy(self._spare)

    def _note_surveyed(self) -> None:
        if (loader := self._loader()) is not None:
            _surveyed.add(loader)

    def _count_round(self) -> None:
        """A pass that leaves the GPU idle has no rounds. It may be building a vocabulary, so it must run whole."""
        if not self._served:
            self.can_be_cut = _is_end_expected()
            self._updates, self._backwards, self._kernels = steps.updates, steps.backwards, runtime.kernels.value
        self._trains |= steps.backwards > self._backwards or steps.updates > self._updates
        self._tally.trains |= self._trains
        has_worked = steps.updates > self._updates if self._tally.trains else runtime.kernels.value > self._kernels
        self._kernels = runtime.kernels.value
        if has_worked:
            left = self._length and (self._length - self._served) * (self._watch.rounds + 1) / self._served
            # Where batches differ, the peak is the largest one's.
            self._watch.count_round(left, minds_peaks=not self._varies)
            progress.show(f"batch {self._served:,} of the DataLoader at {self._site}")

    def _size_up(self, batch: Any) -> batches.Size:
        size = batches.size(batch)
        settling.spend(self._samples * _SAMPLE_WORK + size.bytes // _BYTES_PER_WORK)
        self._varies |= any(self._largest) and size != self._largest
        self._largest = batches.Size(*map(max, size, self._largest))
        return size

    def _is_worth_cutting(self) -> bool:
        if self._watch.is_gathering and self._length and not self._tally.trains:
            # What follows may take any multiple of what is gathered, as a product of features does.
            return False
        is_long = self._length is None or self._length > 2 * self._served
        return is_long and (self.can_be_cut or (self._trains and self._loader() not in _surveyed))

    def _has_met_landmarks(self) -> bool:
        if self._trains and self.can_be_cut and not self._has_aimed:
            self._has_aimed = True
            rounds = ((self._length or _FARTHEST) - self._served) * self._watch.rounds / self._served
            counters.aim((rounds - 1) * self._watch.steps_per_round, in_pass=True)
        return not (self._has_aimed and counters.are_on_their_way())

    def _wind_up(self, iterator: Any, fetch: Callable[[], Any]) -> None:
        per_round = self._served / self._watch.rounds
        if self._loader() in _surveyed:
            self._tail = list(itertools.islice(_each(fetch), 1))
        else:
            largest, last = self._look_ahead(iterator, fetch)
            # Where gradients accumulate, only a step's later batches meet them.
            again = [_copy(batch) for batch in largest if round(per_round) > 1]
            self._tail = [*largest, *again, *last]
        longest = max(settling.agree("last batches", len(self._tail)))
        self._tail[:0] = [_copy(batch) for batch in self._tail[:1] for _ in range(longest - len(self._tail))]
        if self._varies:
            journal.approximate[_VARIED] = None
        left = None if self._length is None else self._length - self._served - len(self._tail)
        if self.can_be_cut and self._tail and (left is None or left > 0):
            self._watch.skip(left and left / per_round)
            self._tally.passes += 1
            self._tally.skipped += left or 0

    def _look_ahead(self, iterator: Any, fetch: Callable[[], Any]) -> tuple[list[Any], list[Any]]:
        """The batches that are larger than any so far, by one measure or the other, and the last that was seen."""
        samples = _MOST_STACKED_SAMPLES if self._is_stacked and not self._varies else batches.MOST_SAMPLES
        most = max(min(samples // self._samples, _MOST_BYTES // max(self._largest.bytes, 1)), 2)
        if self._length and self._can_be_thinned and self._length * self._samples <= _FARTHEST:
            left = self._length - self._served - self._in_flight
            if (room := most - self._in_flight - 1) > 0 and left > room + 1:
                iterator._sampler_iter = _thinned(iterator._sampler_iter, math.ceil(left / room))
        records: dict[int, tuple[int, Any]] = {}
        last: list[Any] = []
        seen, is_varied = self._served, self._varies
        for batch in itertools.islice(_each(fetch), most):
            progress.show(f"looking ahead for the largest batch of the DataLoader at {self._site}")
            if not (self.can_be_cut or last):
                self._spare = _copy(batch)
            # The last batch is often short, which is no variety.
            is_varied, before = self._varies, self._largest
            size = self._size_up(batch)
            records.update((measure, (seen, batch)) for measure, new in enumerate(size) if new > before[measure])
            seen, last = seen + 1, [batch]
        self._varies = is_varied or bool(records)
        if self._length is None and seen - self._served < most:
            self._length = seen
        self._tally.seen, self._tally.has_looked_ahead = max(self._tally.seen, seen), True
        largest = dict(records.values())
        return list(largest.values()), [] if seen - 1 in largest else last


def _length(loader: DataLoader[Any]) -> int | None:
    with contextlib.suppress(Exception):
        return len(loader)
    return None


def _each(fetch: Callable[[], Any]) -> Iterator[Any]:
    with contextlib.suppress(StopIteration):
        while True:
            yield fetch()


def _thinned(indices: Iterator[Any], stride: int) -> Iterator[Any]:
    """The last of each `stride`, and the very last."""
    while group := list(itertools.islice(indices, stride)):
        yield group[-1]


def _copy(batch: Any) -> Any:
    """A script may change its batch in place, unless that is of a kind that cannot be copied."""
    with contextlib.suppress(Exception):
        return copy.deepcopy(batch)
    return batch


def _is_end_expected() -> bool:
    """A `for` loop takes the end of its batches at any time, and a bare `next` does not."""
    for frame in sites.frames():
        code = frame.f_code
        if code.co_name == "__next__":
            continue
        if running.instruction(frame) not in _ITERATING and "StopIteration" not in code.co_names:
            return False
        # A generator passes the end on to whatever draws from it.
        if not code.co_flags & inspect.CO_GENERATOR or code.co_name == "<genexpr>":
            break
    return True
