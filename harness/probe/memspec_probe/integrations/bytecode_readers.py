"""Libraries that read, hash or store a function's bytecode. Each is given the code that the user wrote."""

import inspect
import types
from typing import Any

from .. import sites
from ..loops import account, hooks
from ..patching import Function, replace
from ..rewrite import loader, plain


def _dynamo(dynamo: Any) -> None:
    """It traces what each hook means, so a graph and its guards are those of the plain source."""
    for name, meaning in vars(plain).items():
        if inspect.isfunction(meaning) and inspect.isfunction(hook := getattr(hooks, name, None)):
            # Dynamo goes by a function's file, and traces none of the probe's.
            twin = types.FunctionType(meaning.__code__.replace(co_filename=plain.TRACED), vars(plain), name)
            dynamo.substitute_in_graph(hook, skip_signature_check=True)(twin)
    replace(dynamo.variables.SymNodeVariable, "evaluate_expr", _decide)


def _decide(decide: Function, test: Any, *others: Any, **options: Any) -> Any:
    """No hook sees a compiled test. One of a Python integer that Dynamo has seen to change could turn in any skip."""
    from torch._dynamo.source import TensorPropertySource
    from torch._dynamo.symbolic_convert import InstructionTranslator

    node, traced = test.sym_num.node, InstructionTranslator.current_tx().output.current_tx
    origins = (node.shape_env.var_to_sources.get(symbol, ()) for symbol in node.expr.free_symbols)
    is_of_count = any(all(type(it) is not TensorPropertySource for it in sources) for sources in origins)
    if is_of_count and sites.is_users(file := traced.f_code.co_filename) and file != plain.TRACED:
        account.unwatched.add(sites.Site(file, traced.lineno))
    return decide(test, *others, **options)


def _numba(bytecode: Any) -> None:
    replace(bytecode, "get_code_object", lambda get, function: (code := get(function)) and loader.original(code))


def _save(save: Function, pickler: Any, thing: Any, *others: Any, **options: Any) -> Any:
    """A hash of a mapped function names a cached data set, which the user may have taken hours to make."""
    return save(pickler, loader.original(thing) if type(thing) is types.CodeType else thing, *others, **options)


def _dill(dill: Any) -> None:
    replace(dill.Pickler, "save", _save)


def _dills_globals(detect: Any) -> None:
    """It stores the builtins that a function names too."""

    def without_hooks(find: Function, *arguments: Any, **options: Any) -> list[str]:
        return [name for name in find(*arguments, **options) if name != plain.HOOKS]

    replace(detect, "nestedglobals", without_hooks)


def _cloudpickle(cloudpickle: Any) -> None:
    table = cloudpickle.Pickler.dispatch_table
    reduce = table[types.CodeType]
    table[types.CodeType] = lambda code: reduce(loader.original(code))


def _pytest(rewrite: Any) -> None:
    """It keeps its own compiled tests in `__pycache__`."""
    rewrite._read_pyc = rewrite._write_pyc = lambda *_, **__: None


HOOKS = {
    "torch._dynamo": _dynamo,
    "numba.core.bytecode": _numba,
    "dill._dill": _dill,
    "dill.detect": _dills_globals,
    "cloudpickle.cloudpickle": _cloudpickle,
    "_pytest.assertion.rewrite": _pytest,
}
