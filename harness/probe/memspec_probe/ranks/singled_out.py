"""How the script's tests would go on the ranks that are absent, as `if rank == 5` and `sizes[rank]` single some out.

A number that equals this rank, or something that the script has computed from it, may be that on every rank. memspec
keeps the guesses on which all the ranks that ran agree.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from ..core import journal
from ..loops import places
from ..rewrite.plain import SIGNS
from . import switchboard

_LARGEST_WORLD = 1 << 14
_FEW_SIZES = 4
_DIVISIONS = ("%", "//", "&", ">>")


def report() -> list[dict[str, Any]]:
    """For each test, the ranks sorted by its outcome, under each guess at its operand."""
    rank, world = journal.rank(), switchboard.world
    if rank is None or not len(switchboard.running) < world <= _LARGEST_WORLD:
        return []
    each = int(os.environ.get("LOCAL_WORLD_SIZE", world))
    own = [place for place in places.known.values() if place.operands]
    guesses = {"rank": list(range(world)), "local": [it % each for it in range(world)]}
    guesses["machine"] = [it // each for it in range(world)]
    for name, values in list(guesses.items()):
        guesses |= {f"{name}{by:+}": [it + by for it in values] for by in (1, -1)}
    for place in (place for place in own if place.is_users):
        sign, left, right, *_ = place.operands
        for name, values in list(guesses.items()) if sign in _DIVISIONS and type(right) is int and right > 0 else ():
            if values[rank] == left and len(name) < 40:
                guesses[f"{name} {sign} {right}"] = [SIGNS[sign](it, right) for it in values]
    return [
        {
            "key": place.key,
            "site": str(place.site),
            "is_users": place.is_users,
            "guesses": dict(_sortings(place, guesses, rank)),
        }
        for place in own
        if place.worth_forcing and place.operands[0] not in _DIVISIONS
    ]


def _sortings(place: places.Place, guesses: dict[str, list[int]], rank: int) -> Iterator[tuple[str, list[int]]]:
    """By rank, the first that has the same outcome. Empty if all have."""
    for side, outcome in _outcomes(*place.operands):
        for name, values in guesses.items():
            with contextlib.suppress(ArithmeticError, TypeError):
                if values[rank] == place.operands[side]:
                    firsts: dict[Any, int] = {}
                    is_wanted = rank == max(switchboard.running) or (rank > 0 and place.is_users)
                    outcomes = list(map(outcome, values if is_wanted else ()))
                    sorts = [firsts.setdefault(it, other) for other, it in enumerate(_coarse(outcomes))]
                    yield f"{side} {name}", sorts if len(firsts) > 1 else []


def _coarse(outcomes: list[Any]) -> list[Any]:
    """Of many sizes, the greatest and the least stand for the rest."""
    sizes = set(outcomes) - {None}
    extremes = (min(sizes), max(sizes)) if len(sizes) > _FEW_SIZES else sizes
    return [it if it in extremes else None for it in outcomes]


def _outcomes(sign: str, left: Any, right: Any, more: Any = None) -> Iterator[tuple[int, Callable[[int], Any]]]:
    """Which operand may be the rank's, and what comes of another in its place."""
    if sign == "[]":
        # `more` is the step of a slice, which deals out a share.
        weights = right or {}

        def heaviest(start: int) -> Any:
            return max((weights.get(place, 0) for place in range(start, len(weights), more)), default=0)

        yield 1, weights.get if more is None else heaviest
    elif more is not None:
        yield 1, lambda value: SIGNS[sign](value % more, right)
    elif sign not in _DIVISIONS:
        yield 1, lambda value: SIGNS[sign](value, right)
        yield 2, lambda value: SIGNS[sign](left, value)
