"""Ends the run once each optimizer has taken the number of steps that was asked for."""

import functools
import weakref
from typing import Any

from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from . import journal

# A GAN's generator steps less often than its critic, and some optimizers never do. The wait for them is bounded.
_PATIENCE = 10

_taken: weakref.WeakKeyDictionary[Optimizer, int] = weakref.WeakKeyDictionary()


def install() -> None:
    construct = Optimizer.__init__

    @functools.wraps(construct)
    def counted(optimizer: Optimizer, *arguments: Any, **options: Any) -> None:
        construct(optimizer, *arguments, **options)
        _taken[optimizer] = 0

    Optimizer.__init__ = counted  # type: ignore[assignment, method-assign]
    register_optimizer_step_post_hook(_count)


def _count(optimizer: Optimizer, *_: Any) -> None:
    if not journal.is_measuring():
        return
    _taken[optimizer] = _taken.get(optimizer, 0) + 1
    wanted, fewest = journal.SETTINGS["steps"], min(_taken.values())
    if fewest >= wanted or _taken[optimizer] >= wanted * _PATIENCE:
        if fewest < wanted:
            journal.assumptions[f"an optimizer that had taken only {fewest} of {wanted} steps takes no more"] = None
        ended = f"what follows optimizer step {_taken[optimizer]}, where the run was ended, takes no more"
        journal.assumptions[ended] = None
        journal.stop(None)
