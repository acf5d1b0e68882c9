"""Lets the real Dynamo, Inductor and Triton run. Each function here patches one of their modules as it is imported."""

import dataclasses
import functools
import re
import sys
from typing import Any

from . import journal
from .patching import Function, replace

# Operations of Triton's IR that may be handed a pointer and write nothing through it.
_HARMLESS = re.compile(r"\b(tt\.(load|addptr|splat|broadcast|expand_dims|reshape|trans|func)|arith\.select|scf\.\w+)\b")
_POINTEE = re.compile(r"!tt\.ptr<(\w+)")


def hide_from_dynamo(trace_rules: Any) -> None:
    """It would otherwise compile the probe's functions along with the script's."""
    trace_rules.add(__package__)
    # It goes by a function's file, and the constructor that a dataclass generates has none.
    for module in [module for name, module in sys.modules.items() if name.startswith(f"{__package__}.")]:
        for kind in vars(module).values():
            if type(kind) is type and dataclasses.is_dataclass(kind) and kind.__module__ == module.__name__:
                kind.__init__.__code__ = kind.__init__.__code__.replace(co_filename=str(module.__file__))


def watch_inductor(output_code: Any) -> None:
    replace(output_code.CompiledFxGraph, "__call__", _call_graph)


def watch_triton(jit: Any) -> None:
    replace(jit.JITFunction, "run", _run_kernel)


def _call_graph(call: Function, graph: Any, inputs: list[Any]) -> Any:
    """Inductor knows which inputs a graph changes. A backward graph may also make its results in the others."""
    from . import dispatch, foreign, marks, mirror, operation

    dispatch.catch_up()
    marks.point("compiled")
    with foreign.only_reading(value for place, value in enumerate(inputs) if place not in graph.mutated_input_idxs):
        outputs = call(graph, inputs)
        dispatch.catch_up()
    marks.point("compiled")
    if graph.fx_kwargs.get("is_backward"):
        mirror.forget_on_device(operation.tensors([outputs]))
    return outputs


def _run_kernel(run: Function, function: Any, *arguments: Any, **options: Any) -> Any:
    """Labels and masks stay known through a kernel that stores no integers of their width."""
    if not journal.is_measuring():
        return run(function, *arguments, **options)
    from . import dispatch, foreign, operation

    dispatch.catch_up()
    kernel = run(function, *arguments, **options)
    if ir := getattr(kernel, "asm", {}).get("ttir"):
        given, stored = operation.tensors([*arguments, *options.values()]), _stored_types(ir)
        integers = (tensor for tensor in given if not tensor.is_floating_point())
        with foreign.only_reading(tensor for tensor in integers if f"i{8 * tensor.element_size()}" not in stored):
            dispatch.catch_up()
    return kernel


@functools.cache
def _stored_types(ir: str) -> set[str]:
    """Booleans are loaded and stored through a cast to bytes."""
    stored: set[str] = set()
    for line in ir.splitlines():
        types = {"i8" if name == "i1" else name for name in _POINTEE.findall(line)}
        if not (_HARMLESS.search(line) or ("tt.bitcast" in line and len(types) == 1)):
            stored |= types
    return stored
