"""Counts optimizer steps, and ends the run once each optimizer has taken the number that was asked for."""

import functools
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from . import journal, sites
from .mirror import C
from .patching import Function, replace

# A GAN's generator steps less often than its critic, and some optimizers never do. The wait for them is bounded.
_PATIENCE = 10
# The first step starts with no optimizer state.
_UNDER_WAY = 2


@dataclass(slots=True)
class _Tally:
    made_at: sites.Site
    steps: int = 0
    has_had_gradients: bool = False


_living: weakref.WeakKeyDictionary[Optimizer, _Tally] = weakref.WeakKeyDictionary()
# By the end of a script, its optimizers may be gone.
_tallies: list[_Tally] = []

backwards = 0
# The steps of all optimizers or, while the script has made none, its backward passes.
updates = 0
# Each is called after an update, in the script's own thread.
listeners: list[Callable[[], None]] = []
_has_stepped_in_backward = False


def install() -> None:
    construct = Optimizer.__init__

    @functools.wraps(construct)
    def counted(optimizer: Optimizer, *arguments: Any, **options: Any) -> None:
        construct(optimizer, *arguments, **options)
        _tally(optimizer)

    Optimizer.__init__ = counted  # type: ignore[assignment, method-assign]
    register_optimizer_step_post_hook(_count)
    replace(torch.autograd, "backward", _backward)


def taken() -> int | None:
    """The most steps that an optimizer took, or nothing if the script made no optimizer."""
    return max((tally.steps for tally in _tallies), default=None)


def count() -> int:
    """The steps so far, whether an optimizer takes them or the script itself."""
    return taken() or (0 if _tallies else backwards)


def optimizers() -> int:
    return len(_tallies)


def living() -> list[Optimizer]:
    return list(_living)


def are_all_under_way() -> bool:
    counts = [tally.steps for tally in _living.values()] or [_UNDER_WAY]
    return min(counts) >= _UNDER_WAY or max(counts) >= _UNDER_WAY * _PATIENCE


def has_trained() -> bool:
    return any(tally.has_had_gradients for tally in _tallies)


def note_shortfall() -> None:
    """Says what the figures lack, if the script trained less than it seems to, and ended of its own accord."""
    if journal.is_interrupted or hasattr(sys, "last_value"):
        return
    for tally in _tallies:
        if not tally.has_had_gradients:
            lack = "had no gradients at any step" if tally.steps else "never took a step"
            journal.assumptions[f"the optimizer made at {tally.made_at}, which {lack}, is not meant to train"] = None
    wanted, most = journal.SETTINGS["steps"], taken()
    if wanted and most and most < wanted:
        journal.assumptions[f"the script is meant to end after {most} of the {wanted} steps that were asked for"] = None


def _tally(optimizer: Optimizer) -> _Tally:
    if optimizer not in _living:
        _living[optimizer] = _Tally(sites.current())
        _tallies.append(_living[optimizer])
    return _living[optimizer]


def _backward(backward: Function, *arguments: Any, **options: Any) -> None:
    global backwards, _has_stepped_in_backward
    backward(*arguments, **options)
    if journal.is_measuring() and not _is_in_backward():
        backwards += 1
        if _has_stepped_in_backward or not _tallies:
            _has_stepped_in_backward = False
            _update()


def _is_in_backward() -> bool:
    return bool(C._current_graph_task_id() >= 0)


def _update() -> None:
    global updates
    updates += 1
    for listener in listeners:
        listener()


def _count(optimizer: Optimizer, *_: Any) -> None:
    global _has_stepped_in_backward
    if not journal.is_measuring():
        return
    tally, wanted = _tally(optimizer), journal.SETTINGS["steps"]
    tally.steps += 1
    if not tally.has_had_gradients:
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        with C.DisableTorchFunction():
            tally.has_had_gradients = any(weight.grad is not None for weight in weights)
    if _is_in_backward():
        _has_stepped_in_backward = True
    else:
        _update()
    if not wanted or tally.steps < wanted:
        return
    fewest = min(other.steps for other in _living.values())
    if fewest >= wanted or tally.steps >= wanted * _PATIENCE:
        if fewest < wanted:
            journal.assumptions[f"an optimizer that had taken only {fewest} of {wanted} steps takes no more"] = None
        ended = f"what follows optimizer step {tally.steps}, where the run was ended, takes no more"
        journal.assumptions[ended] = None
        journal.stop(None)
