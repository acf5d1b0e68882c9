"""Follows a made-up value through the source, once it has become a plain number that cannot be followed as it runs.

Names stand for whatever they ever hold, and a call for every function of its name in the user's files, so this errs
towards finding that a value steers.
"""

import ast
import enum
import sys
from collections.abc import Iterator
from types import FrameType

from . import checks, sites, syntax


class Kind(enum.Enum):
    """What of an expression is made up. All but a float may set a size."""

    FLOAT = enum.auto()
    INTEGER = enum.auto()
    MASK = enum.auto()
    # Its length, as well as its elements.
    LENGTH = enum.auto()


# What these return does not depend on the value, given that it is finite.
_BLIND = {"type", "isinstance", "isnan", "isinf", "isfinite", "ndim", "dtype"}
_MEASURING = {"len", "shape", "size", "nbytes"}
_RESULTS = {
    **dict.fromkeys(("float", "mean", "average", "median", "exp", "sqrt", *syntax.DECODING), Kind.FLOAT),
    **dict.fromkeys(("int", "round", "ceil", "floor", "argmax", "argmin", "index"), Kind.INTEGER),
    **dict.fromkeys(("set", "unique", "where", "nonzero", "argwhere", "flatnonzero"), Kind.LENGTH),
}
# An integer is taken for a size by any call but those and these.
_ARITHMETIC = {
    *("bool", "abs", "min", "max", "sum", "sorted", "any", "all", "join", "list", "tuple", "dict", "zip", "enumerate"),
    *("array", "asarray", "concatenate", "stack", "hstack", "vstack", "item", "tolist"),
}
# What these libraries make of an integer takes no device memory, until it is passed on.
_ON_HOST = {"numpy": Kind.LENGTH, "pandas": Kind.INTEGER, "sklearn": Kind.FLOAT, "matplotlib": Kind.FLOAT}
_STORING = {"append", "extend", "insert", "add", "update", "setdefault", "put"}

Carrier = tuple[ast.AST, Kind]


class _Steers(Exception):
    pass


def steered(frame: FrameType, kind: Kind) -> sites.Site | None:
    """Where the result of what `frame` is evaluating may reach a branch or a size."""
    search = _Search(frame)
    if not (nodes := syntax.running(frame)):
        return sites.current()
    pending = [start for node in nodes for start in search.starts(node, kind)]
    seen = set(pending)
    while pending:
        node, kind = pending.pop()
        try:
            reached = set(search.onwards(node, kind)) - seen
        except _Steers:
            return search.site(node)
        seen |= reached
        pending += sorted(reached, key=lambda carrier: -getattr(carrier[0], "lineno", 0))
    return None


class _Search:
    def __init__(self, frame: FrameType) -> None:
        loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        files = [file for file in loaded if isinstance(file, str) and file.endswith(".py") and sites.is_users(file)]
        self._files: dict[ast.AST, str] = {syntax.tree(file): file for file in (*files, frame.f_code.co_filename)}

    def starts(self, node: ast.AST, kind: Kind) -> Iterator[Carrier]:
        """C code that compares made-up values may also drop some of its operand's items, or reorder them in place."""
        if not syntax.shows(node):
            yield node, Kind.LENGTH if "filter" in map(syntax.callee, ast.walk(node)) else kind
        match node:
            case ast.Call(ast.Attribute(items, "sort")):
                yield from ((use, kind) for use in self._uses(items))
            case ast.Call(args=[items, *_]) if syntax.origin(node) in ("heapq", "bisect"):
                yield from ((use, kind) for use in self._uses(items))

    def site(self, node: ast.AST) -> sites.Site:
        *_, tree = syntax.ancestors(node)
        return sites.Site(self._files[tree], getattr(node, "lineno", 0))

    def onwards(self, node: ast.AST, kind: Kind) -> Iterator[Carrier]:
        """The expressions that get their value from `node`."""
        outer = syntax.parent(node)
        if isinstance(outer, ast.keyword):
            node, outer = outer, syntax.parent(outer)
        if outer is None or syntax.shows(outer):
            return
        reached: list[ast.AST] = []
        match outer:
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.Match(test) if node is test:
                if checks.ordinary_course(outer) is None:
                    raise _Steers
            case ast.Slice():
                raise _Steers
            case ast.For() | ast.comprehension() if kind is Kind.LENGTH:
                raise _Steers
            case ast.comprehension(target, source):
                if node is not source:
                    raise _Steers
                reached = self._uses(target)
            case (
                ast.For(target) | ast.AugAssign(target) | ast.AnnAssign(target) | ast.withitem(_, ast.expr() as target)
            ):
                reached = self._uses(target)
            case ast.NamedExpr(target):
                reached = [outer, *self._uses(target)]
            case ast.Assign(targets):
                reached = [use for target in targets for use in self._uses(target)]
            case ast.Return() | ast.Yield() | ast.YieldFrom():
                reached = self._calls(syntax.scope(outer))
            case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                pass
            case ast.Attribute(attr=name) if name in _BLIND | _STORING:
                pass
            case ast.Attribute(attr=name) if name in _MEASURING:
                yield from [(outer, Kind.INTEGER)] * (kind is Kind.LENGTH)
            case ast.Compare():
                yield outer, Kind.MASK
            case ast.Subscript(slice=index) if node is index and kind is Kind.MASK:
                yield outer, Kind.LENGTH
            case ast.Call():
                yield from self._through_call(outer, node, kind)
            case ast.BinOp(op=ast.Div()):
                yield outer, Kind.FLOAT
            case ast.expr():
                reached = [outer]
        yield from ((use, kind) for use in reached)

    def _through_call(self, call: ast.Call, argument: ast.AST, kind: Kind) -> Iterator[Carrier]:
        name = syntax.callee(call)
        if name in _BLIND | _MEASURING:
            yield from [(call, Kind.INTEGER)] * (name in _MEASURING and kind is Kind.LENGTH)
            return
        if argument is not call.func:
            functions = self._functions(name)
            for function in functions or self._functions("__call__") + self._functions("forward"):
                yield from ((use, kind) for use in _parameter_uses(function, call, argument))
            if name in _STORING and isinstance(call.func, ast.Attribute):
                # A list is true or false by its length alone.
                uses = self._uses(call.func.value)
                yield from ((use, kind) for use in uses if getattr(syntax.parent(use), "test", None) is not use)
                return
            if functions:
                return
            if name == "range" or (kind is not Kind.FLOAT and name not in _ARITHMETIC and name not in _RESULTS):
                if (library := syntax.origin(call)) not in _ON_HOST:
                    raise _Steers
                kind = _ON_HOST[library]
        # With a choice of two values, `where` keeps its shape.
        yield call, kind if name == "where" and len(call.args) > 1 else _RESULTS.get(name or "", kind)

    def _named(self, name: str | None) -> list[ast.AST]:
        return [node for tree in self._files for node in syntax.by_name(tree).get(name or "", ())]

    def _functions(self, name: str | None) -> list[ast.FunctionDef]:
        return [node for node in self._named(name) if isinstance(node, ast.FunctionDef)]

    def _calls(self, function: ast.AST) -> list[ast.AST]:
        """By name and, for what is called under another, as the stack shows."""
        calls = [node for node in self._named(syntax.name(function)) if not isinstance(node, ast.FunctionDef)]
        for frame in sites.frames():
            if frame.f_back and any(syntax.scope(node) is function for node in syntax.running(frame)):
                outer = next((back for back in _outwards(frame.f_back) if self._has(back)), None)
                calls += syntax.running(outer) if outer else []
        return calls

    def _has(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self._files.values()

    def _uses(self, target: ast.AST) -> list[ast.AST]:
        match target:
            case ast.Name(name):
                owner = syntax.scope(target)
                shared = any(isinstance(n, ast.Global | ast.Nonlocal) and name in n.names for n in ast.walk(owner))
                is_local = isinstance(target.ctx, ast.Store) and not shared
                return _reads(name, owner if is_local else list(syntax.ancestors(target))[-1])
            case ast.Attribute(whole, "loc" | "iloc" | "at" | "data"):
                return self._uses(whole)
            case ast.Attribute(attr=name):
                uses = [node for node in self._named(name) if isinstance(node, ast.Attribute)]
                return [use for use in uses if isinstance(use.ctx, ast.Load)]
            case ast.Subscript(whole) | ast.Starred(whole):
                return self._uses(whole)
            case ast.Tuple(parts) | ast.List(parts):
                return [use for part in parts for use in self._uses(part)]
        return []


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _reads(name: str, owner: ast.AST) -> list[ast.AST]:
    names = [node for node in ast.walk(owner) if isinstance(node, ast.Name)]
    return [node for node in names if node.id == name and isinstance(node.ctx, ast.Load)]


def _parameter_uses(function: ast.FunctionDef, call: ast.Call, argument: ast.AST) -> list[ast.AST]:
    names = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    positional = [
        node.arg for node in function.args.posonlyargs + function.args.args if node.arg not in ("self", "cls")
    ]
    if isinstance(argument, ast.keyword) and argument.arg in names:
        names = [argument.arg]
    elif argument in call.args[: len(positional)] and not any(isinstance(node, ast.Starred) for node in call.args):
        names = [positional[call.args.index(argument)]]
    return [use for name in names for use in _reads(name, function)]
