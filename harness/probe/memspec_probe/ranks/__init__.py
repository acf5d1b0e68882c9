"""Distributed jobs. Some of the ranks run, each in a process of its own, and the others are *absent*.

`launchers` starts those that memspec chooses, and `groups` lets them form process groups without the rest. NCCL moves
nothing, so `collectives` carries their `values` through memspec's `switchboard`.
"""

import importlib
from collections.abc import Callable
from types import ModuleType

from .. import journal, sites
from ..patching import replace


def _launcher(name: str, replacement: str) -> Callable[[ModuleType], None]:
    def patch(module: ModuleType) -> None:
        if hasattr(module, name):
            replace(module, name, getattr(importlib.import_module(".launchers", __name__), replacement))

    return patch


def _groups(c10d: ModuleType) -> None:
    from . import groups

    groups.install(c10d)


def _checkpoints(planner: ModuleType) -> None:
    from . import groups

    replace(planner, "_validate_global_plan", groups.check_shards)


def _remote_calls(rpc: ModuleType) -> None:
    if hasattr(rpc, "init_rpc"):
        words = "torch.distributed.rpc is not simulated, and starts at"
        replace(rpc, "init_rpc", lambda *_, **__: journal.stop(f"{words} {sites.users()}"))


HOOKS = {
    "torch.distributed.checkpoint.default_planner": _checkpoints,
    "torch.distributed.rpc": _remote_calls,
    "torch.distributed.distributed_c10d": _groups,
    "torch.distributed.launcher.api": _launcher("launch_agent", "launch_agent"),
    "torch.distributed.run": _launcher("determine_local_world_size", "count_local_ranks"),
    "torch.multiprocessing.spawn": _launcher("start_processes", "spawn"),
    "accelerate.commands.launch": _launcher("_validate_launch_command", "check_accelerate"),
    "deepspeed.launcher.runner": _launcher("parse_args", "check_deepspeed"),
    "lightning.fabric.utilities.device_parser": _launcher("_sanitize_gpu_ids", "check_lightning"),
    "lightning_fabric.utilities.device_parser": _launcher("_sanitize_gpu_ids", "check_lightning"),
}
