"""The steps that compute and train, and the search for the host tensors that they leave with no name."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.nn.functional as functional
from protocol import Refused, attempt
from torch import Tensor, nn


def parameters(owners: tuple[Any, ...]) -> list[Tensor]:
    return [x for owner in owners for x in (owner.parameters() if isinstance(owner, nn.Module) else [owner])]


def optimizer(kind: str) -> Callable[..., torch.optim.Optimizer]:
    return lambda *owners, **options: attempt(getattr(torch.optim, kind), parameters(owners), **options)


def forward(x: Tensor, module: nn.ModuleList) -> Tensor:
    for layer in module:
        x = attempt(layer, x)
    return x


def backward(x: Tensor, **options: Any) -> None:
    try:
        attempt(x.backward, **options)
    except Refused:
        # With one thread, what a failed pass had queued stays alive until the next pass.
        torch.zeros((), requires_grad=True).backward()
        raise


def grad(x: Tensor) -> Tensor:
    if x.grad is None:
        raise Refused(ValueError("it has no gradient"))
    return x.grad


def zero_grad(owner: Any) -> None:
    if isinstance(owner, Tensor):
        owner.grad = None
    else:
        owner.zero_grad()


def reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, **options: attempt(function, x, **({"dim": None} | options if options else {}))


def function(name: str) -> Callable[..., Tensor]:
    return lambda x, **arguments: attempt(getattr(functional, name), x, **arguments)


FUNCTIONS = ("softmax", "relu", "gelu", "dropout", "layer_norm", "embedding", "cross_entropy")
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: function(name) for name in (*FUNCTIONS, "scaled_dot_product_attention")},
    "sum": reduction(torch.sum),
    "mean": reduction(torch.mean),
    "copy_": lambda x, source: attempt(x.copy_, source),
    "forward": forward,
    "backward": backward,
    "grad": grad,
    "zero_grad": zero_grad,
    "sgd": optimizer("SGD"),
    "adamw": optimizer("AdamW"),
    "step": lambda stepped: attempt(stepped.step),
}
BLOCKS: dict[str, Callable[..., AbstractContextManager[Any]]] = {
    "no_grad": torch.no_grad,
    "autocast": lambda device, dtype=None: torch.autocast(device, dtype),
}


def nodes(x: Tensor, after: int = -1) -> Iterator[Any]:
    """Those of its graph whose number is above `after`. A leaf's node has the greatest of all."""
    seen, unvisited = set(), [x.grad_fn]
    while unvisited:
        node = unvisited.pop()
        if node is not None and node not in seen and node._sequence_nr() > after:
            seen.add(node)
            unvisited.extend(following for following, _ in node.next_functions)
            yield node


# PyTorch 2.8 does not.
SHOWS_SAVED = hasattr(torch._C._autograd.SavedTensor, "data")


def saved(x: Tensor, after: int) -> Iterator[Tensor]:
    """Reading them this way makes no checkpoint run again."""
    for node in nodes(x, after):
        held = (getattr(node, name) for name in dir(type(node)) if name.startswith("_raw_saved_"))
        for each in held:
            yield from (it.data for it in (each if isinstance(each, tuple) else [each]) if isinstance(it.data, Tensor))


def leaves(x: Tensor) -> list[Tensor]:
    return [node.variable for node in nodes(x) if hasattr(node, "variable")] if x.grad_fn else [x]


def state(stepped: torch.optim.Optimizer) -> Iterator[Tensor]:
    return (x for own in stepped.state.values() for x in own.values() if isinstance(x, Tensor))
