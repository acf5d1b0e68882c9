"""What the compilers may keep between runs. Each function here patches one of their modules as it is imported.

Timing a kernel takes memory, so a run that found a timing in a cache would take less than one that did not. And a time
from the simulation would mislead the user's real runs. So no timing outlives the run. Compiled kernels and graphs do,
in a folder of memspec's own, unless a timing went into them.
"""

from typing import Any

from . import sites
from .patching import Function, replace

# Once a compiler has timed something, any later graph may rest on that.
has_timed = False


def move_inductors(folders: Any) -> None:
    """The script may set the variable that names the folder."""
    folders.cache_dir = lambda: sites.GENERATED


def refuse_remote(remote_cache: Any) -> None:
    remote_cache.create_cache = lambda *_, **__: None


def refuse_inductors_timings(autotune_cache: Any) -> None:
    autotune_cache.AutotuneCache.create = staticmethod(lambda *_, **__: None)


def refuse_tritons_timings(autotuner: Any) -> None:
    autotuner.Autotuner.check_disk_cache = lambda _self, _key, _configurations, benchmark: benchmark()


def guard_graphs(codecache: Any) -> None:
    replace(codecache.FxGraphCache, "_save_graph", _save_untimed)
    replace(codecache.FxGraphHashDetails, "__init__", _key_by_lines)


def guard_autograd_graphs(autograd_cache: Any) -> None:
    replace(autograd_cache.AOTAutogradCache, "save", _save_untimed)


def _key_by_lines(describe: Function, details: Any, gm: Any, *arguments: Any, **options: Any) -> None:
    """A kept graph names the lines that it was traced from, and its memory would go to them after they had moved."""
    from torch.fx import GraphModule

    describe(details, gm, *arguments, **options)
    graphs = [module.graph for module in gm.modules() if isinstance(module, GraphModule)] if gm is not None else []
    details.lines = "".join(node.meta.get("stack_trace") or "" for graph in graphs for node in graph.nodes)


def _save_untimed(save: Function, *arguments: Any, **options: Any) -> None:
    if not has_timed:
        save(*arguments, **options)
