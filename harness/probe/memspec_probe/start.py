"""Puts the probe in place as Python starts, and its patches as their modules are imported."""

import importlib.util
import os
import random
import signal
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import caches, compilers, declarations, hub, hub_kernels, journal, ranks, sites, tracebacks
from .integrations import bytecode_readers
from .loops import account, session
from .rewrite import loader


def install() -> None:
    """Touches nothing of PyTorch's until the script imports it."""
    loader.restart_with_text()
    journal.install()
    tracebacks.install()
    _rewrite()
    signal.signal(signal.SIGVTALRM, lambda *_: journal.stop(f"the time limit was reached at {sites.current()}"))
    # Trials must differ in nothing but their stand-ins.
    random.seed(0)
    hooks = {
        "numpy.random": _seed_numpy,
        "torch": _watch,
        "torch._dynamo.trace_rules": compilers.hide_from_dynamo,
        "torch._inductor.output_code": compilers.watch_inductor,
        "torch._inductor.runtime.cache_dir_utils": caches.move_inductors,
        "torch._inductor.remote_cache": caches.refuse_remote,
        "torch._inductor.runtime.autotune_cache": caches.refuse_inductors_timings,
        "torch._inductor.codecache": caches.guard_graphs,
        "torch._functorch._aot_autograd.autograd_cache": caches.guard_autograd_graphs,
        "triton.runtime.autotuner": caches.refuse_tritons_timings,
        "triton.runtime.jit": compilers.watch_triton,
        "multiprocessing.process": journal.watch_processes,
    }
    sys.meta_path.insert(0, _AfterImport(hooks | hub.HOOKS | hub_kernels.HOOKS | bytecode_readers.HOOKS | ranks.HOOKS))


def _rewrite() -> None:
    trial = journal.SETTINGS["trial"]
    settings = account.Settings(way=trial["way"], is_mild=trial["is_mild"], forced=trial["forced"])
    settings.is_sparing = trial["is_sparing"]
    settings.declared, settings.has_ranks = declarations.at, journal.RANK in os.environ
    session.install(settings, journal.SETTINGS["rewritten"])
    if declarations.ARE_TESTS:
        session.listen()
    loader.take_over_script()


def _seed_numpy(module: ModuleType) -> None:
    module.seed(0)
    # Where a generator that is made with no seed, as by `default_rng()`, gets one.
    module.bit_generator.randbits = random.Random(0).getrandbits


def _watch(_: ModuleType) -> None:
    from . import meter

    meter.install()


class _AfterImport:
    """A finder that finds nothing of its own, and calls a hook once its module has run."""

    def __init__(self, hooks: dict[str, Callable[[ModuleType], None]]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        hook = self._hooks.pop(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._hooks[name] = hook
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                hook(module)

            loader.exec_module = exec_module
        return spec
