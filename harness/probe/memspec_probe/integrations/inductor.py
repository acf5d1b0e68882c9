"""Lets the real Inductor run, and decides what it may keep between runs.

Timing a kernel takes memory, so a run that found a timing in a cache would take less than one that did not. And a time
from the simulation would mislead the user's real runs. So no timing outlives the run. Compiled kernels and graphs do,
in a folder of memspec's own, unless a timing went into them.
"""

from typing import Any

from ..core import sites
from ..core.patching import Function
from .table import Integration, do_nothing, wrap

# Once a compiler has timed something, any later graph may rest on that.
has_timed = False


def _call_graph(call: Function, graph: Any, inputs: list[Any]) -> Any:
    """Inductor knows which inputs a graph changes. A backward graph may also make its results in the others."""
    from ..attribute import tracing
    from ..values import dispatch, foreign, mirror, operation

    dispatch.catch_up()
    tracing.point("compiled")
    with foreign.only_reading(value for place, value in enumerate(inputs) if place not in graph.mutated_input_idxs):
        outputs = call(graph, inputs)
        dispatch.catch_up()
    tracing.point("compiled")
    if graph.fx_kwargs.get("is_backward"):
        mirror.forget_on_device(operation.tensors([outputs]))
    return outputs


def _key_by_lines(describe: Function, details: Any, gm: Any, *arguments: Any, **options: Any) -> None:
    """A kept graph names the lines that it was traced from, and its memory would go to them after they had moved."""
    from torch.fx import GraphModule

    describe(details, gm, *arguments, **options)
    graphs = [module.graph for module in gm.modules() if isinstance(module, GraphModule)] if gm is not None else []
    details.lines = "".join(node.meta.get("stack_trace") or "" for graph in graphs for node in graph.nodes)


def _save_untimed(save: Function, *arguments: Any, **options: Any) -> None:
    if not has_timed:
        save(*arguments, **options)


_TIMED = "a timing may be kept from one run to the next"
INTEGRATION = Integration(
    "torch",
    "2.16",
    [
        wrap("torch._inductor.output_code:CompiledFxGraph.__call__", _call_graph, "known values are lost in a graph"),
        # The script may set the variable that names the folder.
        wrap("torch._inductor.runtime.cache_dir_utils:cache_dir", lambda _: sites.GENERATED, _TIMED),
        wrap("torch._inductor.remote_cache:create_cache", do_nothing, _TIMED),
        wrap("torch._inductor.runtime.autotune_cache:AutotuneCache.create", do_nothing, _TIMED),
        wrap("torch._inductor.codecache:FxGraphCache._save_graph", _save_untimed, _TIMED),
        wrap("torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache.save", _save_untimed, _TIMED),
        wrap("torch._inductor.codecache:FxGraphHashDetails.__init__", _key_by_lines, "a graph's lines may be stale"),
    ],
)
