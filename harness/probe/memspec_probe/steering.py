"""Notes where the script uses made-up values, and how its tests of them go. memspec plans further trials from that."""

import collections
import resource
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

import torch

from . import allocator, anchors, bytecode, journal, sites, steps
from .mirror import STAND_IN, Guard
from .ranks import switchboard

TRIAL: dict[str, Any] = journal.SETTINGS["trial"]
# The turns after which a `while` loop that gets nowhere is helped to an end.
_PATIENCE = 128
# What floats are then, in turn: converged, and then past any goal.
_NUDGES = (1e-12,) * 16 + (600.0,) * 16


@dataclass(slots=True)
class _Loop:
    """The loop around a line that uses or tests a made-up value."""

    turns: int = 0
    patience: int = _PATIENCE
    # The optimizer steps and the live bytes, at the last look.
    progress: tuple[int, int] = (-1, -1)

    def is_stuck(self) -> bool:
        """Counts a turn."""
        self.turns += 1
        if self.turns % self.patience or not bytecode.is_in_while(sites.frames()):
            return False
        before, self.progress = self.progress, (steps.taken() or 0, _requested("current"))
        return self.turns > self.patience and self.progress[0] == before[0] and self.progress[1] <= before[1]


@dataclass(slots=True)
class _Test:
    site: str
    is_users: bool
    loop: _Loop = field(default_factory=_Loop)
    # A dict, as a set that keeps its order.
    outcomes: dict[bool, None] = field(default_factory=dict)
    last: bool = False


# The next stand-ins for floats.
nudges: collections.deque[float] = collections.deque()
# By instruction, with the latest last.
_tests: dict[str, _Test] = {}
_loops: collections.defaultdict[str, _Loop] = collections.defaultdict(_Loop)
# By line, the most bytes that were requested between a use there and the next use anywhere.
_uses: dict[str, int] = {}
_sites: dict[str, sites.Site] = {}
# The latest use, and the bytes that had been requested by then.
_latest: tuple[str, int] | None = None


def finite() -> Guard:
    return Guard("values are finite", sites.current())


def in_range() -> Guard:
    return Guard("values are in range", sites.current())


def rely_on(guards: Iterable[Guard]) -> None:
    """Notes what the values that the script is reading rest on."""
    for guard in sorted(guards, key=str):
        if guard == STAND_IN:
            use()
        elif (words := f"{guard.words}, at {guard.site}") not in journal.assumptions:
            switchboard.wish(list(guard.ranks), "others")
            journal.has_guessed |= bool(guard.ranks)
            journal.assumptions[words] = None


def assume(words: str) -> None:
    """Notes what the current line is taken to find."""
    rely_on([Guard(words, sites.current())])


def declared(*kinds: type) -> Any:
    """The value that the user gave for this line, if it is of one of these types."""
    if not journal.SETTINGS["declarations"]:
        return None
    site = sites.current()
    for declaration in journal.SETTINGS["declarations"]:
        value, named = declaration["value"], declaration["site"]
        lines = anchors.lines(site, declaration["line"]) if site.is_in(declaration["file"]) else []
        if type(value) in kinds and site.line in lines:
            if len(lines) > 1:
                journal.stop(f"`{named}` names {len(lines)} lines, and the one at {site} is `{anchors.of(site)}`")
            journal.declarations_used[named] = None
            journal.assumptions[f"the value at {site} is {str(value).lower()}, as declared"] = None
            return value
    return None


def use() -> None:
    """Notes that a stand-in has reached the host, or set a size."""
    if _is_compiling():
        return
    site = _here()
    _follow(site)
    if _loops[site].is_stuck() and not nudges:
        nudges.extend(_NUDGES)


def test(natural: bool, frame: FrameType | None = None) -> bool:
    """The outcome of a test of made-up values, for which the stand-ins give `natural`."""
    if (given := declared(bool)) is not None:
        return bool(given)
    if _is_compiling() or not (frame := frame or next(sites.frames(), None)):
        use()
        return natural
    key = f"{frame.f_code.co_filename}:{frame.f_lineno}:{frame.f_lasti}"
    if key not in _tests:
        _tests[key] = _Test(_here(), sites.is_users(frame.f_code.co_filename))
    entry = _tests[key] = _tests.pop(key)
    _follow(entry.site)
    outcome: bool = TRIAL["forced"].get(key, natural)
    if outcome != entry.last:
        entry.loop.turns = 0
    if entry.loop.is_stuck():
        journal.assumptions[f"the loop that tests a made-up value at {entry.site} comes to an end"] = None
        # The same loop may be entered again and again, as for each layer's weights.
        outcome, entry.loop.turns, entry.loop.patience = not outcome, 0, 2
    entry.last, entry.outcomes[outcome] = outcome, None
    return outcome


def _here() -> str:
    name = str(site := sites.current())
    _sites[name] = site
    return name


def _is_compiling() -> bool:
    """Inductor copies constants into kernels and keys, which is none of the script's doing."""
    return torch._guards.TracingContext.try_get() is not None or torch._guards.CompileContext.try_get() is not None


def _requested(part: str) -> int:
    return allocator.statistic("requested_bytes", part) if torch.cuda.is_initialized() else 0


def _follow(site: str | None) -> None:
    global _latest
    requested = _requested("allocated")
    if _latest:
        _uses[_latest[0]] = max(_uses.get(_latest[0], 0), requested - _latest[1])
    _latest = (site, requested) if site else None


def stop_at_shape(operation: str | None) -> NoReturn:
    """For a size for which there is no stand-in."""
    journal.stop(f"made-up values set the size of what `{operation}` gives at {sites.current()}")


def report() -> dict[str, Any]:
    last_use = _latest and _latest[0]
    _follow(None)
    return {
        "uses": _uses,
        "anchors": {name: anchors.of(site) for name, site in _sites.items()},
        "last_use": last_use,
        "tests": [
            {"key": key, "site": t.site, "is_users": t.is_users, "outcomes": list(t.outcomes), "last": t.last}
            for key, t in _tests.items()
        ],
        "is_deliberate": _is_deliberate(getattr(sys, "last_value", None)),
        "reach": _requested("allocated"),
        "resident": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


def _is_deliberate(error: BaseException | None) -> bool:
    """Whether Python code chose to fail, as after a check, rather than meet a value that it could not handle."""
    trace = error and error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return not trace or bytecode.at(trace.tb_frame.f_code, trace.tb_lasti) == "RAISE_VARARGS"
