"""A hook as it is reached from its callers. A helper that two lines call is two places, as it may test two things."""

import math
import threading
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from ..core import sites
from . import account, clock

if TYPE_CHECKING:
    from .tracks import Kind, Series

# A test's first operands tell whether it differs between trials.
_FIRSTS = 4
_LONG_IDLE = 10_000
# The most tests that are taken to stand between a line and one that guards it.
_MOST_NESTED = 3
# The most bytes of code from a hook's call to the jump that it decides.
_NEAR = 48


class _Thread(threading.local):
    """What other threads do comes at no set time. Those that Python did not start carry out the backward pass."""

    def __init__(self) -> None:
        is_pythons = any(it.ident == threading.get_ident() and it.name[:5] != "Dummy" for it in threading.enumerate())
        self.is_followed = not is_pythons or threading.current_thread() is threading.main_thread()
        # How often it has worked the GPU in a way that makes a loop worth watching.
        self.activity = 0
        # Whether it is in a data set's code, whose tests show in its batches.
        self.is_fetching = False
        # The `id` of what was last the subject of a condition and is no number, and that hook's code, offset and site.
        self.subject: tuple[int, CodeType | None, int, str] = 0, None, 0, ""

    def site_of(self, subject: object, frame: FrameType) -> str | None:
        """That of the hook which has just seen it. An `id` alone may be that of something long gone."""
        tested, code, offset, site = self.subject
        return site if tested == id(subject) and code is frame.f_code and 0 <= frame.f_lasti - offset < _NEAR else None


thread = _Thread()
# Whether tests are noted. Until a loop trains or a value is made up, there is nothing that one could depend on.
is_listening = False
# The number of the latest evaluation of a user's test that is forced or goes by chance.
last_chance = 0


class Place:
    def __init__(self, key: str, letters: str, site: sites.Site) -> None:
        # The same in every trial.
        self.key = key
        self.site = site
        self.is_users = "u" in letters
        self.acts = "a" in letters
        self.worth_forcing = [outcome for outcome, letter in ((False, "f"), (True, "t")) if letter in letters]
        self.is_alone = "s" not in letters
        self.is_in_data_set = thread.is_fetching
        self.series: dict[Kind, Series] = {}
        # How often it has had each, in the order in which they first came.
        self.outcomes: dict[bool, int] = {}
        self.last = False
        self.order = 0
        self.after: str | None = None
        self.firsts: list[str] = []
        # For ranks: the sign and the operands that it first had.
        self.operands: tuple[Any, ...] = ()
        # Whether it reads a made-up tensor, and whether skipped rounds may have held other outcomes.
        self.is_made_up = self.is_open = self.is_erratic = False
        # Whether it has compared floats, and whether one of them was a random draw.
        self.has_floats = self.is_gate = False
        self.is_periodic = False
        # Of a lookup: the container that was last looked through with what was found, and the key that is forced.
        self.survey: tuple[tuple[int, int], tuple[list[Any], Any]] | None = None
        self.largest: Any = None
        # Those that the user's has been given.
        self.keys: set[int | float] = set()
        self.forced = account.settings.trial.forced.get(key)
        self.forced_at = math.inf
        self._skips = self._skips_at_first = 0
        # The clock's ticks, and how often it has been forced since they last changed.
        self._idle = 0.0, 0

    def decide(self, natural: bool, *operands: object) -> bool:
        """The outcome of a test, which the user's word or the trial's plan may set."""
        global _evaluations, last_chance
        self.operands = self.operands or operands
        if len(self.firsts) < _FIRSTS and (latest_use or account.settings.has_ranks or clock.was_read):
            self._note_first(operands)
        outcome = natural if self.forced is None or self._is_spared() else self.forced
        can_be_declared = self.is_alone or self.is_made_up or self.is_open or self.has_floats
        if can_be_declared and (declared := account.settings.declared(self.site, (bool,))) is not None:
            return bool(declared)
        if self.forced is not None:
            self._note_forced()
        if (self.is_made_up or self.forced is not None) and account.meter.is_stuck(self, outcome != self.last):
            outcome = not outcome
        _evaluations += 1
        last_chance = _evaluations if self.is_users and (self.is_gate or self.forced is not None) else last_chance
        self.after = latest_use
        self.last, self.order, self.outcomes[outcome] = outcome, _evaluations, self.outcomes.get(outcome, 0) + 1
        return outcome

    def _note_first(self, operands: tuple[object, ...]) -> None:
        """Trials may skip different rounds, after which their counts differ for no made-up value."""
        if not self.firsts:
            self._skips_at_first = account.skips
        elif account.skips > self._skips_at_first and int in map(type, operands[1:2]):
            return
        is_lookup = operands[2:3] == (None,) or list in map(type, operands[-1:])
        self.firsts.append(repr(operands[1:2] if is_lookup else operands))
        self.has_floats |= float in map(type, operands)

    def _is_spared(self) -> bool:
        """A rare outcome may cost the most when it comes late, after many of the other."""
        if account.settings.trial.is_sparing and (account.has_landed or self._skips == account.skips):
            return True
        self._skips = account.skips
        return False

    def _note_forced(self) -> None:
        """An outcome may keep a loop from all its work, which must not keep it from being skipped."""
        self.forced_at = min(self.forced_at, clock.ticks)
        self._idle = clock.ticks, self._idle[1] + 1 if self._idle[0] == clock.ticks else 0
        thread.activity += self._idle[1] > _LONG_IDLE


# The site of the made-up value that was last read.
latest_use: str | None = None
_evaluations = 0
# Its keys are no objects that the collector counts.
_by_offsets: dict[int, Place] = {}
known: dict[str, Place] = {}


def find(site: str, frame: FrameType) -> Place:
    """The frame is that of the rewritten code."""
    account.on_host += 1
    first = frame.f_back or frame
    second = first.f_back or first
    third = second.f_back or second
    # Lines are slow to find. Offsets would not do alone, as they shift once Python has specialised a call.
    offsets = hash((site, first.f_lasti, second.f_lasti, third.f_lasti))
    if (place := _by_offsets.get(offsets)) is None:
        name, _, letters = site.partition(":")
        key = ":".join([name, *(str(caller.f_lineno) for caller in (first, second, third) if caller is not frame)])
        if key not in known:
            known[key] = Place(key, letters, sites.of(frame))
        place = _by_offsets[offsets] = known[key]
    return place


def follows_chance() -> bool:
    """Whether such a test may guard the line that is running, which then comes at no set time."""
    return last_chance > 0 and _evaluations - last_chance <= _MOST_NESTED


def report() -> list[dict[str, Any]]:
    """The tests, with the latest last."""
    return [
        {
            "key": place.key,
            "site": str(place.site),
            "is_users": place.is_users,
            "worth_forcing": place.worth_forcing,
            "outcomes": list(place.outcomes),
            "last": place.last,
            "usual": max(place.outcomes, key=place.outcomes.__getitem__),
            "operands": place.firsts,
            "has_floats": place.has_floats,
            "after": place.after,
            "is_made_up": place.is_made_up,
            "is_open": place.is_open,
            "is_gate": place.is_gate,
            "is_periodic": place.is_periodic,
            "has_lasted": clock.ticks >= place.forced_at + 2,
            "is_erratic": place.is_erratic,
        }
        for place in sorted(tests(), key=lambda place: place.order)
    ]


def tests() -> list[Place]:
    return [place for place in list(known.values()) if place.outcomes]
