"""Gives each block of a snapshot its owner: its kind, phase, module, line and operation.

A block's kind follows from what became of it. A census may have found it in a module or an optimizer. Otherwise it goes
by the operation that made it, and by whether it was still there when the backward pass began. Time is counted in the
serial numbers of `marks`.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..core import origins, sites
from ..core.origins import Origin
from . import tracing
from .holders import Holding
from .tracing import Traced

Entry = dict[str, Any]

_UNTRACED = Traced(0, 0, "", "setup", False, -1, -1, False, "", "", 0, None)


@dataclass(slots=True)
class _Block:
    # Its first event or, if it has none, its entry in a segment.
    entry: Entry
    # 0 if it is older than the trace.
    label: int = 0
    born: int = 0
    freed: float = math.inf
    is_freed_under_label: bool = False
    # What a census found.
    kind: str = ""
    module: str = ""


def annotate(snapshot: dict[str, Any]) -> None:
    """Adds an `owner` to each request and live block, and `optimizer_steps`: their places in each device's trace."""
    if not tracing.IS_POSSIBLE:
        return
    history, censuses = _History(tracing.operations()), list(tracing.censuses())
    snapshot["optimizer_steps"] = []
    for device, trace in enumerate(snapshot["device_traces"]):
        labels = [int(label) if (label := event.pop("user_metadata", "")).isdecimal() else 0 for event in trace]
        times = list(itertools.accumulate(labels, max))
        first = next(filter(None, times), math.inf)
        snapshot["optimizer_steps"].append([bisect.bisect_left(times, s) for s in tracing.updates if s > first])
        segments = [segment for segment in snapshot["segments"] if segment["device"] == device]
        survivors = {b["address"]: b for s in segments for b in s["blocks"] if b["state"] == "active_allocated"}
        for block in _blocks(zip(trace, labels, times, strict=True), survivors, censuses if trace else []):
            block.entry["owner"] = owner = history.owner(block)
            if block.freed == math.inf and (survivor := survivors.get(block.entry.get("addr"))):
                survivor["owner"] = owner


def _blocks(
    events: Iterable[tuple[Entry, int, int]], survivors: dict[int, Entry], censuses: list[tuple[int, list[Holding]]]
) -> Iterator[_Block]:
    """The whole life of each block, and each request that failed."""
    live: dict[int, _Block] = {}
    pending = censuses[::-1]

    def take_censuses(until: float) -> None:
        while pending and pending[-1][0] <= until:
            for address, kind, module in pending.pop()[1]:
                block = live.get(address) or live.setdefault(address, _Block({}))
                block.kind, block.module = block.kind or kind, _shared(block.module, module)

    for event, label, time in events:
        # A census from before the trace may have found blocks that are gone.
        if not live:
            while pending and pending[-1][0] < time:
                pending.pop()
        take_censuses(time)
        if event["action"] == "alloc":
            live[event["addr"]] = _Block(event, label, time)
        elif event["action"] == "oom":
            yield _Block(event, label, time)
        elif event["action"] == "free_requested":
            block = live.pop(event["addr"], None) or _Block({})
            block.entry, block.freed, block.is_freed_under_label = block.entry or event, time, label == block.label
            yield block
    take_censuses(math.inf)
    for address, entry in survivors.items():
        block = live.get(address) or _Block({})
        block.entry = block.entry or entry
        yield block


@functools.cache
def _shared(one: str, other: str) -> str:
    """A flat buffer goes to the module that holds all its users."""
    pairs = zip((one or other).split("."), (other or one).split("."), strict=False)
    return ".".join(part for part, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


class _History:
    """The operations of a run."""

    def __init__(self, operations: list[Traced]) -> None:
        self._operations = operations
        self._serials = [traced.serial for traced in operations]
        self._by_label = {label: traced for traced in operations for label in (traced.before, traced.serial) if label}
        self._in_model = [m.serial for m in operations if m.module or m.is_recorded or m.task >= 0]
        # By the serial number of an operation of a backward pass, the one that it differentiates.
        self._causes: dict[int, Traced] = {}
        # Each first operation of a backward pass, or after a recomputation.
        self._turns: list[Traced] = []
        # By backward pass, the earliest node that it reached.
        self._earliest: dict[int, int] = {}
        self._origins: dict[int, Origin] = {}
        self._follow_nodes()

    def _follow_nodes(self) -> None:
        # By whether a backward pass made it, and its number. A view's node goes to the next operation, which uses it.
        makers: dict[tuple[bool, int], Traced] = {}
        cause, was_backward = _UNTRACED, False
        for traced in self._operations:
            is_backward = traced.task >= 0 and not traced.is_recorded
            if is_backward:
                # A node that only adds to a gradient has no number, and follows the one that made the gradient.
                cause = self._causes[traced.serial] = makers.get((traced.is_nested, traced.node), cause)
                if not was_backward:
                    self._turns.append(traced)
                if (False, traced.node) in makers and not traced.is_nested:
                    self._earliest[traced.task] = min(traced.node, self._earliest.get(traced.task, traced.node))
            elif traced.is_recorded:
                for node in range(traced.node, max(traced.node - 64, -1), -1):
                    if makers.setdefault((traced.task >= 0, node), traced) is not traced:
                        break
            was_backward = is_backward
        self._turn_serials = [traced.serial for traced in self._turns]

    def owner(self, block: _Block) -> Entry:
        frames = block.entry.get("frames") or []
        # Equal stacks are one list by now.
        if frames and id(frames) not in self._origins:
            self._origins[id(frames)] = origins.of(frames)
        origin = self._origins[id(frames)] if frames else Origin()
        traced = self._traced(block, origin)
        cause = self._causes.get(traced.serial)
        file, line = (cause.file, cause.line) if cause and not origin.file else (origin.file, origin.line)
        operation = origin.fused or origins.operation(traced.name)
        # A hook, or the `backward` of an autograd function, has a line and operations of its own.
        if cause and cause.name and (origin.fused or not origin.file):
            operation = f"{origin.fused or origins.operation(cause.name)} backward"
        module = block.module or (cause or traced).module
        return _owner(self._kind(block, origin, traced), traced.phase, module, file, line, operation)

    def _traced(self, block: _Block, origin: Origin) -> Traced:
        """Of the operation that the block was made in or for. One from `empty` has none, so its neighbours tell."""
        if not block.born:
            return _UNTRACED
        traced = self._by_label.get(block.label)
        if traced and traced.serial == block.label:
            return traced
        place = bisect.bisect_right(self._serials, block.born)
        last = self._operations[place - 1] if place else _UNTRACED
        if traced and origin.kind == "communication":
            # A wrapper's buffers are not those of the first layer in it.
            return traced._replace(name="empty", module=last.module and _shared(last.module, traced.module))
        if traced and (traced.task >= 0 or (traced.file, traced.line) == origin[:2]):
            return traced
        if origin.is_in_model:
            return (traced if traced and (traced.module or traced.is_recorded) else last)._replace(name="empty")
        if not origin.file and block.label == 0:
            # The backward pass's thread has no label until its first operation.
            return self._operations[place] if place < len(self._operations) else last
        has_ended = last.task >= 0 and _next(tracing.backward_ends, last.serial) <= block.born
        return _UNTRACED._replace(name="empty", phase="optimizer" if has_ended else last.phase) if origin.file else last

    def _kind(self, block: _Block, origin: Origin, traced: Traced) -> str:
        is_in_model = bool(traced.module or traced.is_recorded)
        # FSDP gives its modules the weights that it has gathered.
        if origin.kind == "communication" and block.kind == "parameters" and (origin.is_in_model or traced.task >= 0):
            return origin.kind
        if kind := block.kind or origin.kind:
            return kind
        if not block.born:
            return "other"
        results = traced.results if traced.serial == block.label else None
        if results is not None and (block.is_freed_under_label or block.entry.get("addr") not in results):
            return "workspaces"
        if traced.is_recorded:
            return "temporaries" if self._misses_its_backward(block, traced) else "activations"
        if traced.task >= 0:
            end = _next(tracing.backward_ends, block.born)
            return "gradients" if end < math.inf and end <= block.freed else "temporaries"
        if is_in_model:
            return "activations" if traced.phase == "evaluation" else "temporaries"
        is_held = _next(self._in_model, block.born) < block.freed
        return "other" if is_held or (block.freed == math.inf and traced.phase != "optimizer") else "temporaries"

    def _misses_its_backward(self, block: _Block, traced: Traced) -> bool:
        """A forward pass that no backward pass follows keeps all it makes as activations."""
        place = bisect.bisect_right(self._turn_serials, block.born)
        if place == len(self._turns):
            return False
        turn = self._turns[place]
        return block.freed < turn.serial and (traced.task >= 0 or traced.node >= self._earliest.get(turn.task, 0))


def _next(serials: list[int], time: int) -> float:
    place = bisect.bisect_right(serials, time)
    return serials[place] if place < len(serials) else math.inf


@functools.cache
def _owner(kind: str, phase: str, module: str, file: str, line: int, operation: str) -> Entry:
    """Equal owners are one dict, which keeps the snapshot small."""
    owner: Entry = {"kind": kind, "phase": phase, "module": module, "operation": operation}
    if file:
        site = sites.Site(file, line)
        owner |= {"file": site.short_file(), "line": line, "function": origins.function(file, line)}
        owner["path"] = site.path() if sites.is_users(file) else ""
    return owner
