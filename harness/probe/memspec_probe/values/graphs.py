"""CUDA graphs. What is captured does not run then, and runs at each replay on whatever its inputs hold by that time."""

import weakref
from typing import Any

from torch.cuda import CUDAGraph

from ..core.patching import Function, replace
from . import dispatch, foreign

_captures: weakref.WeakKeyDictionary[CUDAGraph, foreign.Capture] = weakref.WeakKeyDictionary()


def install() -> None:
    replace(CUDAGraph, "capture_begin", _begin)
    replace(CUDAGraph, "capture_end", _end)
    replace(CUDAGraph, "replay", _replay)


def _begin(begin: Function, graph: CUDAGraph, *arguments: Any, **options: Any) -> None:
    dispatch.catch_up()
    with dispatch.unwatched():
        begin(graph, *arguments, **options)
    foreign.capture = _captures[graph] = foreign.Capture()


def _end(end: Function, graph: CUDAGraph) -> None:
    dispatch.catch_up()
    foreign.capture = None
    end(graph)


def _replay(replay: Function, graph: CUDAGraph) -> None:
    dispatch.catch_up()
    with dispatch.unwatched():
        replay(graph)
    capture = _captures.get(graph)
    foreign.forget(None if capture is None or capture.is_anywhere else capture.addresses)
