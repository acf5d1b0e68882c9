"""Finds memory that grows with every round of a loop, and keeps account of what skipped rounds would have added."""

import collections
import dataclasses
import inspect
import itertools
from typing import Any, NamedTuple

import torch

from . import allocator, journal, sites


class Stack(NamedTuple):
    """A call stack that allocates, on one card."""

    card: int
    site: str
    frames_hash: int


# Live bytes, by what allocated them.
Census = dict[Stack, int]

# Less than this in all is not worth a word.
_NOTABLE = 1 << 20
_BLOCK = 512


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


_found: dict[Stack, Leak] = {}
# What each stack would hold besides, had no round been skipped, and what it really held at the time.
_owed: dict[Stack, tuple[int, int]] = {}
# By card, the most that those stacks would have held at once, and the most that they really did.
_most_due: collections.defaultdict[int, Census] = collections.defaultdict(dict)
_most_held: collections.Counter[int] = collections.Counter()
_held: Census = {}


def census() -> Census:
    """It includes what is owed."""
    _held.clear()
    can_omit_traces = "include_traces" in inspect.signature(torch.cuda.memory_snapshot).parameters
    for segment in torch.cuda.memory_snapshot(**({"include_traces": False} if can_omit_traces else {})):
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                stack = _name(segment["device"], block["frames"])
                # A block's own size depends on which one was free.
                _held[stack] = _held.get(stack, 0) + -(-block["requested_size"] // _BLOCK) * _BLOCK
    for stack, (_, held) in list(_owed.items()):
        # The script has let go of it, as of a list that lasts an epoch.
        if _held.get(stack, 0) < held / 2:
            del _owed[stack]
    return {stack: size + _owed.get(stack, (0, 0))[0] for stack, size in _held.items()}


def _name(card: int, frames: list[dict[str, Any]]) -> Stack:
    stack = tuple((frame["filename"], frame["line"]) for frame in frames)
    outside = [place for place in stack if not place[0].startswith(sites.PROBE)] or [("the backward pass", 0)]
    site = sites.Site(*next((place for place in outside if sites.is_users(place[0])), outside[0]))
    return Stack(card, str(site), hash(stack))


def rises(censuses: list[Census]) -> dict[Stack, int]:
    """How often each stack grew, of those that never shrank and grew lately."""
    found = {}
    for stack in censuses[-1]:
        sizes = [census.get(stack, 0) for census in censuses]
        if sizes == sorted(sizes) and sizes[-1] > sizes[-3:][0]:
            found[stack] = sum(earlier < later for earlier, later in itertools.pairwise(sizes))
    return found


def note(growth: dict[Stack, float], per: str, count: int) -> None:
    """`growth` is each stack's bytes `per` step, batch or epoch, of which `count` have been run."""
    for card in {stack.card for stack in growth}:
        here = {stack: size for stack, size in growth.items() if stack.card == card}
        stack = max(here, key=here.__getitem__)
        # An outer loop sees again what an inner one has found.
        if stack not in _found or _found[stack].per == per:
            # The peak so far may be the training's, which has no part in a pass that does not train.
            taken = allocator.read(card)["allocated" if per == "batch" else "peak_allocated"]
            _found[stack] = Leak(round(sum(here.values())), per, stack.site, count, taken)


def owe(growth: dict[Stack, float], rounds: float | None) -> None:
    """These many rounds are skipped, or an unknown number."""
    for stack, size in growth.items():
        if rounds is not None:
            _owed[stack] = (_owed.get(stack, (0, 0))[0] + round(size * rounds), _held.get(stack, 0))
        elif stack in _found:
            _found[stack].is_endless = True
    for card in {stack.card for stack in _owed}:
        here = {stack: sizes for stack, sizes in _owed.items() if stack.card == card}
        due = {stack: owed + held for stack, (owed, held) in here.items()}
        _most_due[card] = max(_most_due[card], due, key=lambda sizes: sum(sizes.values()))
        _most_held[card] = max(_most_held[card], sum(held for _, held in here.values()))


def worst(card: int) -> dict[str, Any] | None:
    """The leak that matters most on a card, if any does."""
    here, due = [stack for stack in _found if stack.card == card], _most_due[card]
    if not here:
        return None
    stack = max(here, key=lambda stack: (_found[stack].is_endless, due.get(stack, 0), _found[stack].bytes))
    leak, unmeasured = _found[stack], sum(due.values()) - _most_held[card]
    if leak.is_endless:
        journal.assumptions[f"the loop ends long before what it keeps from {leak.site} fills the card"] = None
    elif unmeasured >= _NOTABLE:
        journal.approximate[f"what is kept from {leak.site} is taken to grow at the same rate to the loop's end"] = None
    elif not allocator.read(card)["ooms"]:
        return None
    return dataclasses.asdict(leak) | {"unmeasured": unmeasured}
