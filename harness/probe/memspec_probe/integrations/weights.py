"""The tensors of a `hollow` file, as `safetensors.safe_open` would give them. They are made up, and take no memory."""

import importlib
import math
import mmap
import os
from typing import Any

import torch
from torch import Tensor

from ..core import journal
from ..core.settings import settings
from ..values import dispatch, mirror
from .hollow import Contents


class HollowFile:
    def __init__(self, contents: Contents, framework: str, device: Any = "cpu", **_: Any) -> None:
        if framework not in ("pt", "torch", "pytorch"):
            journal.stop(f"the weights of {contents['model']} are hollow, and only PyTorch can load those")
        self._contents, self._device = contents, device or "cpu"
        with open(os.path.join(settings.folder, f"{os.getpid()}.hollow"), "a", encoding="utf-8") as models:
            print(contents["model"], file=models)
        # Weights may be worked on long before CUDA starts.
        dispatch.install()

    def __enter__(self) -> "HollowFile":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def metadata(self) -> dict[str, str] | None:
        return self._contents["metadata"] and dict(self._contents["metadata"])

    def keys(self) -> list[str]:
        return sorted(self._contents["tensors"])

    def offset_keys(self) -> list[str]:
        return list(self._contents["tensors"])

    def get_slice(self, name: str) -> "Slice":
        if name not in self._contents["tensors"]:
            raise importlib.import_module("safetensors").SafetensorError(f"File does not contain tensor {name}")
        return Slice(self._contents, name, self._device)

    def get_tensor(self, name: str) -> Tensor:
        return self.get_slice(name).on_host().to(self._device)

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}


class Slice:
    def __init__(self, contents: Contents, name: str, device: Any) -> None:
        self._tensor, self._values, self._device = contents["tensors"][name], contents["values"].get(name), device

    def get_shape(self) -> list[int]:
        return list(self._tensor["shape"])

    def get_dtype(self) -> str:
        return self._tensor["dtype"]

    def __getitem__(self, index: Any) -> Tensor:
        return self.on_host()[index].to(self._device)

    def on_host(self) -> Tensor:
        dtype, shape = importlib.import_module("safetensors.torch")._TYPES[self.get_dtype()], self.get_shape()
        if not math.prod(shape):
            return torch.empty(shape, dtype=dtype, device="cpu")
        if self.get_dtype() == "F4":
            # PyTorch has two of these in an element.
            shape[-1] //= 2
        if self._values:
            return torch.frombuffer(bytearray.fromhex(self._values), dtype=dtype).view(shape)
        # Pages that are only read are all the kernel's one page of zeros.
        zeros = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE)
        tensor = torch.frombuffer(zeros, dtype=dtype).view(shape)
        mirror.forget(tensor)
        return tensor
