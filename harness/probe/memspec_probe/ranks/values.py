"""What a collective's tensors hold: reads that from the mirror, combines it as NCCL would, and writes it back."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from ..core import sites
from ..core.caveats import Assumed
from ..values import dispatch, mirror, standins, steering
from ..values.mirror import Guard
from ..values.operation import is_trained

# A tensor of no more floats is a loss or a norm. It gets stand-ins first, so that all ranks go on to test the same.
_STATISTICS = 64
_MOST_ON_HOST = 1 << 28
_NAMES = {int(number): name for name, number in cast(Any, ReduceOp.RedOpType).__members__.items()}
_REDUCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    **{"SUM": torch.add, "AVG": torch.add, "PRODUCT": torch.mul, "MIN": torch.minimum, "MAX": torch.maximum},
    **{"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor},
}


class Slot(NamedTuple):
    """Tensors that are sent as if they were one, and those that take the result in the same way."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    # The elements that go to each member, unless the inputs show that.
    pieces: list[int] | None = None


class Part(NamedTuple):
    """A row of values. It has a single one if all are equal."""

    values: Tensor
    length: int
    guards: frozenset[Guard]
    pieces: list[int] | None = None

    def piece(self, place: int) -> "Part":
        assert self.pieces is not None
        start, length = sum(self.pieces[:place]), self.pieces[place]
        with mirror.computing():
            return Part(
                self.values if len(self.values) == 1 else self.values[start : start + length], length, self.guards
            )

    def row(self) -> Tensor:
        return self.values.expand(self.length)

    def __reduce__(self) -> tuple[Any, ...]:
        """A tensor's own way of being pickled would be seen by the probe."""
        with mirror.computing():
            values = self.values.resolve_conj().contiguous()
            return _unpickled, (ctypes.string_at(values.data_ptr(), values.nbytes), values.dtype, *self[1:])


def _unpickled(data: bytes, dtype: torch.dtype, *rest: Any) -> Part:
    with mirror.computing():
        return Part(
            torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.empty(0, dtype=dtype, device="cpu"), *rest
        )


def give(slot: Slot, members: int | None) -> Part | None:
    """Nothing if it is blank. With a number of `members`, it has a piece for each."""
    if not all(mirror.key(tensor) or not tensor.numel() for tensor in slot.inputs):
        return None
    with mirror.computing():
        for tensor in slot.inputs:
            mirror.follow_resize(tensor)
        made_up = standins.GUARDS if any(map(mirror.is_blank, slot.inputs)) else frozenset()
        rows = [_row(tensor) for tensor in slot.inputs]
        if any(row is None for row in rows):
            return None
        sizes = [tensor.numel() for tensor in slot.inputs]
        pieces = members and (slot.pieces or (sizes if len(sizes) == members else [sum(sizes) // members] * members))
        guards = made_up.union(*map(mirror.guards, slot.inputs))
        parts = [Part(row, size, guards) for row, size in zip(rows, sizes, strict=True) if row is not None]
        joined = _joined(parts, slot.inputs[0])
        return joined and joined._replace(pieces=pieces or None)


def _row(tensor: Tensor) -> Tensor | None:
    if mirror.is_blank(tensor):
        is_statistic = tensor.is_floating_point() and tensor.numel() <= _STATISTICS and not is_trained(tensor)
        if not (is_statistic and dispatch.is_worth_keeping(tensor)):
            return None
        return standins.values(tensor).flatten()
    values = mirror.values(tensor)
    if mirror.is_uniform(values):
        return values[(0,) * values.dim()].reshape(1)
    return values.flatten() if values.numel() <= _most(tensor) else None


def _most(like: Tensor) -> int:
    return mirror.most_kept(like) if like.is_cuda else _MOST_ON_HOST


def is_wanted(slot: Slot, own: Part | None, gives: bool) -> bool:
    """Whether the result could be known. A rank that `gives` a blank part gets a blank result."""
    if gives and own is None:
        return False
    return all(not tensor.is_cuda or dispatch.is_worth_keeping(tensor) for tensor in slot.outputs)


def combine(
    found: dict[int, Part | None], members: list[int], reduction: int | None, like: list[Tensor]
) -> Part | None:
    """From the parts at the places of the members that run."""
    parts = {place: part for place, part in found.items() if part is not None}
    if len(parts) < len(found) or not like or (reduction is not None and _NAMES[reduction] not in _REDUCTIONS):
        return None
    with mirror.computing():
        everyones = _filled_in(parts, members)
        if reduction is None:
            return _joined(everyones, like[0])
        try:
            total = functools.reduce(_REDUCTIONS[_NAMES[reduction]], (part.values for part in everyones))
        except RuntimeError:
            # The host has no arithmetic for some dtypes, such as those of eight-bit floats.
            return None
        if _NAMES[reduction] == "AVG":
            total = (total / len(members)).to(total.dtype)
        return Part(total, everyones[0].length, frozenset().union(*(part.guards for part in everyones)))


def _filled_in(parts: dict[int, Part], members: list[int]) -> list[Part]:
    """An absent member gives what the nearest before it gives, bar the first. That is a guess unless all agree."""
    if len(parts) == len(members):
        return [parts[place] for place in range(len(members))]
    (first, start), *others = sorted(parts.items(), key=lambda item: item[0])
    agree = others and all(part.length == start.length and torch.equal(part.row(), start.row()) for _, part in others)
    is_made_up = any(mirror.STAND_IN in part.guards for part in parts.values())
    guards = (
        frozenset() if agree or is_made_up else frozenset([Guard(Assumed.LIKE_RANKS, sites.users(), tuple(members))])
    )
    slope = _slope(first, start, others) if guards else None
    filled, latest = [], others[0][1] if others else start
    for place in range(len(members)):
        latest = parts.get(place, latest) if place != first else latest
        guess = latest if slope is None else start._replace(values=start.row() + slope * (place - first))
        filled.append(parts.get(place) or guess._replace(guards=guess.guards | guards))
    return filled


def _slope(first: int, start: Part, others: list[tuple[int, Part]]) -> Tensor | None:
    """What the values rise by from each member to the next, if they do so evenly, as the ranks' own numbers do."""
    is_number = start.values.dtype in (torch.int32, torch.int64, torch.float32, torch.float64)
    if not is_number or len(others) < 2 or any(part.length != start.length for _, part in others):
        return None
    slope = ((others[0][1].row() - start.row()) / (others[0][0] - first)).to(start.values.dtype)
    return slope if all(torch.equal(start.row() + slope * (place - first), it.row()) for place, it in others) else None


def _joined(parts: list[Part], like: Tensor) -> Part | None:
    length, guards = sum(part.length for part in parts), frozenset().union(*(part.guards for part in parts))
    if len(parts) == 1 or all(len(part.values) == 1 and torch.equal(part.values, parts[0].values) for part in parts):
        return Part(parts[0].values, length, guards)
    return Part(torch.cat([part.row() for part in parts]), length, guards) if length <= _most(like) else None


def take(outputs: list[Tensor], part: Part | None) -> None:
    """Writes a result, or with none, makes the outputs blank."""
    dispatch.catch_up()
    sizes = [tensor.numel() for tensor in outputs]
    if part is None or part.length != sum(sizes) or any(tensor.dtype != part.values.dtype for tensor in outputs):
        for tensor in outputs:
            mirror.forget(tensor)
        return
    if not outputs[0].is_cuda:
        # The script can read the host's memory unseen.
        steering.rely_on(part.guards - standins.GUARDS)
    with mirror.computing():
        rows = iter(part.row().split(sizes))
        for _, same in itertools.groupby(outputs, key=mirror.key):
            views = list(same)
            is_tiled = sum(view.nbytes for view in views) == views[0].untyped_storage().nbytes()
            for number, view in enumerate(views):
                row = next(rows)
                new = row[0].expand(view.shape) if len(part.values) == 1 and len(row) else row.view(view.shape)
                if view.is_cuda:
                    mirror.store(view, new, part.guards, is_alone=is_tiled and number == 0)
                else:
                    view.data.copy_(new)
                    mirror.note_written_on_host(view, mirror.STAND_IN in part.guards)


def take_later(slot: Slot, arrival: Callable[[], Part | None]) -> Callable[[], None]:
    """The result is written when the outputs are next looked at, or when the function that this gives is called."""
    (output,) = slot.outputs
    if not (mirror.key(output) and is_wanted(slot, None, gives=False)):
        mirror.forget(output)
        return lambda: arrival() and None
    layout = output.storage_offset(), output.shape, output.stride()
    dtype, device = output.dtype, output.device

    def write(storage: torch.UntypedStorage) -> None:
        with mirror.computing():
            view = torch.empty(0, dtype=dtype, device=device).set_(storage, *layout)
        take([view], arrival())

    return mirror.expect(output, write)
