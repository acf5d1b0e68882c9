"""Decides when a loop has shown all the memory that it will take. It goes by counts, so every run decides alike."""

import collections
from collections.abc import Hashable
from typing import NamedTuple

from . import allocator, journal, leaks, runtime, steps
from .ranks import switchboard

# Work is counted in kernels and allocations, and the host's own at about what one of those costs here.
_ROUND = 20
_COPIED_BYTES = 32 << 10
# Each loop gets this much before it is cut, so that short scripts run whole.
_ALLOWANCE = 50_000
# And this much where more rounds would tell more.
_PATIENCE = 4 * _ALLOWANCE
# A leak has grown in all but one of the intervals between this many looks.
_LOOKS = 5
_SLIGHT = 0.01
# A loop that makes optimizers may be trying one model after another.
MODELS_TRIED = 32

_spent: collections.Counter[Hashable] = collections.Counter()
_on_host = 0
# How often rounds have been skipped.
skips = 0
steps_skipped = 0.0


def is_on() -> bool:
    return not (journal.SETTINGS["steps"] or journal.SETTINGS["whole"]) and journal.is_measuring()


def agree(topic: str, value: int) -> list[int]:
    """The value on each rank. They must all skip the same rounds, or their collectives would fall out of step."""
    return switchboard.poll(f"{topic} at {steps.updates}", value, progress=steps.updates)


def spend(work: int) -> None:
    global _on_host
    _on_host += work


def spend_on_copy(size: int) -> None:
    """Of so many bytes to the host. A checkpoint in every epoch can cost more than the training."""
    spend(size // _COPIED_BYTES)


class _Look(NamedTuple):
    rounds: int
    steps: int
    steps_skipped: float
    census: leaks.Census
    peak_allocated: int
    peak_reserved: int


class Watch:
    """Looks at one run of a loop at the same point of rounds 2, 3, 4, 6, 8, 12, 16 and so on."""

    def __init__(self, loop: Hashable) -> None:
        """All the runs of a `loop` share one allowance."""
        self.rounds = 0
        # Whether the remaining rounds can be left out.
        self.is_done = False
        # Whether its rounds add up to much.
        self.is_gathering = False
        # With those that were skipped in it.
        self.steps_per_round = 1.0
        self._loop = loop
        self._skips, self._optimizers, self._work, self._next_look = skips, steps.optimizers(), 0, 2
        self._looks: collections.deque[_Look] = collections.deque(maxlen=_LOOKS)
        # Each leaking stack's bytes a round.
        self._growth: dict[leaks.Stack, float] = {}

    def count_round(self, left: float | None, minds_peaks: bool = True, is_patient: bool = False) -> None:
        spend(_ROUND)
        self.rounds += 1
        earlier, self._work = self._work, runtime.kernels.value + allocator.requests() + _on_host
        if self.rounds == 1:
            self._skips, self._optimizers = skips, steps.optimizers()
            return
        _spent[self._loop] += max(self._work - earlier, 0)
        if self.rounds == self._next_look:
            self._next_look += 1 << (self.rounds.bit_length() - 2)
            peaks = allocator.total("peak_allocated"), allocator.total("peak_reserved")
            self._looks.append(_Look(self.rounds, steps.count(), steps_skipped, leaks.census(), *peaks))
            is_done = len(self._looks) > 1 and self._judge(left, minds_peaks, is_patient)
            self.is_done = all(agree(f"settled in {self.rounds}", is_done))
            self.is_gathering = any(agree(f"gathering in {self.rounds}", self.is_gathering))

    def skip(self, rounds: float | None) -> None:
        """These many rounds are left out, or an unknown number."""
        global skips, steps_skipped
        skips += 1
        steps_skipped += (rounds or 0) * self.steps_per_round if self._looks[-1].steps > self._looks[0].steps else 0
        self._skips += 1
        leaks.owe(self._growth, rounds)
        journal.assumptions["what was skipped takes no more than what was run"] = None

    def _judge(self, left: float | None, minds_peaks: bool, is_patient: bool) -> bool:
        earlier, now = list(self._looks)[-3:][0], self._looks[-1]
        stepped = now.steps + now.steps_skipped - earlier.steps - earlier.steps_skipped
        self.steps_per_round = stepped / (now.rounds - earlier.rounds) or 1
        rises = leaks.rises([look.census for look in self._looks])
        self._measure_growth(rises, earlier, now)
        is_patience_spent = _spent[self._loop] >= _PATIENCE
        # A script in which something was skipped is no short one.
        if _spent[self._loop] < (_PATIENCE if is_patient else _ALLOWANCE) and skips == self._skips:
            return False
        if now.steps > earlier.steps and not steps.are_all_under_way():
            return False
        if steps.optimizers() > self._optimizers and self.rounds < MODELS_TRIED:
            return False
        if self._growth:
            is_slight = left is not None and sum(self._growth.values()) * left < _SLIGHT * now.peak_reserved
            self.is_gathering = not is_slight
            return is_slight or is_patience_spent or skips > self._skips
        if rises:
            return False
        if not minds_peaks:
            return True
        if is_patience_spent:
            return now.peak_allocated <= earlier.peak_allocated * (1 + _SLIGHT)
        return now.peak_allocated == earlier.peak_allocated and now.peak_reserved == earlier.peak_reserved

    def _measure_growth(self, rises: dict[leaks.Stack, int], earlier: _Look, now: _Look) -> None:
        leaking = [stack for stack, count in rises.items() if len(self._looks) == _LOOKS and count >= _LOOKS - 2]
        grown = {stack: now.census[stack] - earlier.census.get(stack, 0) for stack in leaking}
        rounds, stepped = now.rounds - earlier.rounds, now.steps - earlier.steps
        self._growth = {stack: size / rounds for stack, size in grown.items()}
        if grown and skips > self._skips:
            leaks.note(self._growth, "epoch", self.rounds)
        elif grown and stepped:
            leaks.note({stack: size / stepped for stack, size in grown.items()}, "step", now.steps)
        elif grown:
            leaks.note(self._growth, "batch", self.rounds)
