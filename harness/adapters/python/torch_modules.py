"""The `module` step. Layers are built on the meta device, so that a model of any size takes no host memory."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from protocol import Json, Unsupported, attempt, refusing
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_gpu import Gpu, refusing_overflow

NOT_ARGUMENTS = {"layer", "repeat", "name", "tied_to"}


class Uninitialised(TorchFunctionMode):
    """Skips the fills, which on the meta device do nothing but import PyTorch's compiler."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (nn.init.normal_, nn.init.uniform_):
            return kwargs["tensor"]
        return args[0] if func in (Tensor.normal_, Tensor.uniform_) else func(*args, **kwargs or {})


def build(gpu: Gpu, layers: list[Json], dtype: torch.dtype = torch.float32, device: str = "cpu") -> nn.Module:
    entries = list(written_out(layers))
    with torch.device("meta"), Uninitialised():
        model = nn.ModuleList(map(construct, entries))
    tie(model, entries)
    with refusing(TypeError, saying="only accepts"):
        attempt(model.to, dtype)
    if device != "meta" and any(x.nelement() for x in (*model.parameters(), *model.buffers())):
        attempt(torch.zeros(1).to, dtype)  # The meta device casts to dtypes that the host has no kernel for.
    if device == "cuda":
        if not gpu.has_values and any(map(uses_cudnn, model)):
            raise Unsupported("a simulated GPU cannot know the size of cuDNN's buffer for a recurrent layer")
        move(model, "cuda", gpu)
    return model


def written_out(entries: list[Json]) -> Iterator[Json]:
    for entry in entries:
        for _ in range(entry.get("repeat", 1)):
            yield from [entry] if "layer" in entry else written_out(entry["layers"])


def construct(entry: Json) -> nn.Module:
    # A bias is the default everywhere, and in older releases some norms have no argument for it.
    given = {key: entry[key] for key in entry.keys() - NOT_ARGUMENTS if (key, entry[key]) != ("bias", True)}
    arguments = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    try:
        with refusing_overflow():
            layer: nn.Module = attempt(getattr(nn, entry["layer"]), **arguments)
    except TypeError as error:
        if "unexpected keyword" in str(error):
            raise Unsupported(f"in this PyTorch, {error}") from error
        raise
    return layer


def tie(model: nn.ModuleList, entries: list[Json]) -> None:
    """A name stands for the nearest earlier layer that has it, or else the next."""
    pairs = list(zip(entries, model, strict=True))
    named = {entry.get("name"): layer for entry, layer in reversed(pairs)}
    for entry, layer in pairs:
        if "tied_to" in entry:
            weight_of(layer)  # Refuses a layer that has none.
            layer.weight = weight_of(named[entry["tied_to"]])
        named[entry.get("name")] = layer


def weight_of(layer: nn.Module) -> nn.Parameter:
    with refusing(AttributeError, saying="`weight`"):
        return layer.get_parameter("weight")


def uses_cudnn(layer: nn.Module) -> bool:
    return isinstance(layer, nn.RNNBase) and layer.weight_ih_l0.dtype in torch.backends.cudnn.CUDNN_TENSOR_DTYPES


def move(model: Any, device: str, gpu: Gpu) -> None:
    """`Module.to`, with nothing to copy."""
    weights = {id(weight): weight for layer in model if isinstance(weight := getattr(layer, "weight", None), Tensor)}
    moved: dict[int, Tensor] = {}

    def place(tensor: Tensor) -> Tensor:
        if id(tensor) in moved:
            return moved[id(tensor)]
        new = attempt(torch.empty, tensor.shape, dtype=tensor.dtype, device=device)
        if new.is_cuda and new.nelement():
            gpu.synchronize(0)  # As a copy from the host would.
        return moved.setdefault(id(tensor), new) if id(tensor) in weights else new

    model._apply(place)
    moved.clear()
    # Leaving the meta device makes a new parameter in each layer, even over one storage.
    first: dict[int, nn.Parameter] = {}
    for layer in model:
        if isinstance(weight := getattr(layer, "weight", None), nn.Parameter):
            layer.weight = first.setdefault(id(weight.untyped_storage()), weight)
