"""What this run may skip, what it has skipped, and what that leaves in doubt."""

import collections
import dataclasses
import typing
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

from ..core.settings import Trial
from ..core.sites import Site

# Work is counted in kernels and allocations, and the host's own at about what one of those costs here.
# Each loop gets this much before any of it is skipped, so that short scripts run whole.
ALLOWANCE = 40_000
# And this much where more rounds would tell more.
PATIENCE = 200_000
_MOST_NAMED = 3


class Stack(NamedTuple):
    """A call stack that allocates, on one card."""

    card: int
    site: str
    frames_hash: int


class Meter(Protocol):
    def work(self) -> int: ...
    def count_steps(self) -> int: ...
    def optimizers(self) -> int: ...

    def are_all_under_way(self) -> bool:
        """Whether each optimizer has its state."""

    def rise(self) -> int:
        """The most by which the live bytes have stood above their level at the last call."""

    def requested(self) -> tuple[int, int]:
        """The bytes of all requests so far, and how many they are."""

    def live(self) -> int: ...
    def reserved(self) -> int: ...

    def taken(self, card: int, at_peak: bool) -> int: ...

    def census(self, addresses: Collection[int]) -> tuple[dict[Stack, int], dict[int, Stack]]:
        """The live bytes of each stack, and the stacks of the blocks at these addresses."""

    def storage(self, array: Any) -> tuple[int, int] | None:
        """The address and the bytes of a tensor's storage, if it is on a card."""

    def on_host(self, array: Any) -> Any:
        """An array or a tensor as NumPy has it, if its values are real and at hand."""

    def agree(self, topic: str, value: int) -> list[int]:
        """The value on each rank. They must all skip the same rounds, or their collectives would fall out of step."""

    def is_stuck(self, place: Any, has_turned: bool) -> bool:
        """Whether a `while` loop gets nowhere for the outcome that this test is given."""


@dataclasses.dataclass
class Settings:
    trial: Trial = dataclasses.field(default_factory=Trial)
    may_skip: Callable[[], bool] = lambda: False
    has_ranks: bool = False
    # The value that the user gave for a line, if it is of one of these types.
    declared: Callable[[Site, tuple[type, ...]], Any] = lambda *_: None


class _Unstarted:
    """Tests may be heard of before there is a card."""

    def requested(self) -> tuple[int, int]:
        return 0, 0

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_, **__: None


meter = typing.cast(Meter, _Unstarted())
settings = Settings()
on_host = 0
# How often rounds have been skipped, and what would have been done in them.
skips = 0
# Whether the round that is beginning follows a skip.
has_landed = False
steps_skipped = work_skipped = 0.0
# Whether the sizes of a loop's rounds differ.
is_varied = False
# By kind and site.
doubts: dict[tuple[str, Site], dict[str, Any]] = {}
# The tests of changing numbers that no hook sees.
unwatched: set[Site] = set()
_rounds: collections.Counter[Site] = collections.Counter()
_left: dict[Site, None] = {}


def spend(work: int) -> None:
    global on_host
    on_host += work


def work() -> int:
    return meter.work() + on_host


def skip(loop: Site, rounds: int | None, steps: float = 0, work: float = 0) -> None:
    """No number of rounds means all that there might be."""
    global skips, steps_skipped, work_skipped
    skips += 1
    steps_skipped += steps
    work_skipped += work
    if rounds is None:
        _left[loop] = None
    else:
        _rounds[loop] += rounds


def doubt(kind: str, site: Site, **details: Any) -> None:
    """memspec puts each kind into words."""
    doubts[kind, site] = {"kind": kind, "site": str(site), **details}


def whole_work() -> int | None:
    """What a run with no skip would have cost, if it would end."""
    return None if _left else round(work() + work_skipped)


def describe() -> list[str]:
    parts = [f"{rounds:,} rounds of the loop at {site}" for site, rounds in _rounds.items() if site not in _left]
    parts += [f"the rest of the loop at {site}, which shows no end" for site in _left]
    if len(parts) > _MOST_NAMED:
        parts[_MOST_NAMED - 1 :] = [f"rounds of {len(parts) - _MOST_NAMED + 1} more loops"]
    why = "each test there ran wherever it turns, or was forced in a trial"
    return [f"{', '.join(parts)}; {why}"] if parts else []
