"""Follows a made-up value through the source, once it has become a plain number that cannot be followed as it runs.

Names stand for whatever they ever hold, and a call for every function of its name in the user's files, so this errs
towards finding that a value steers.
"""

import ast
import sys
from collections.abc import Iterator
from types import FrameType

from . import sites, syntax

# What these return does not depend on the value, given that it is finite.
_BLIND = {"len", "type", "isinstance", "isnan", "isinf", "isfinite", "shape", "ndim", "size", "dtype", "nbytes"}
# An integer is taken for a size by any call but these.
_ARITHMETIC = {
    *("int", "bool", "round", "abs", "min", "max", "sum", "sorted", "any", "all", "ceil", "floor", "join"),
    *("list", "tuple", "dict", "set", "zip", "enumerate", "array", "item", "tolist"),
}
_TO_FLOAT = {"float", "mean", "average", "median"}
_TO_INTEGER = {"int", "round", "ceil", "floor", "argmax", "argmin"}
_STORING = {"append", "extend", "insert", "add", "update", "setdefault", "put"}

# An expression that holds the value, and whether it may be an integer there.
Carrier = tuple[ast.AST, bool]


class _Steers(Exception):
    pass


def steered(frame: FrameType, is_integer: bool) -> sites.Site | None:
    """Where the result of what `frame` is evaluating may reach a branch or a size."""
    search = _Search(frame)
    pending = [(node, is_integer) for node in syntax.running(frame)]
    if not pending:
        return sites.current()
    seen = set(pending)
    while pending:
        node, is_integer = pending.pop()
        try:
            reached = set(search.onwards(node, is_integer)) - seen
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
        self._nodes = [node for tree in self._files for node in ast.walk(tree)]

    def site(self, node: ast.AST) -> sites.Site:
        *_, tree = syntax.ancestors(node)
        return sites.Site(self._files[tree], getattr(node, "lineno", 0))

    def onwards(self, node: ast.AST, is_integer: bool) -> Iterator[Carrier]:
        """The expressions that get their value from `node`."""
        outer = syntax.parent(node)
        if isinstance(outer, ast.keyword):
            node, outer = outer, syntax.parent(outer)
        if outer is None or syntax.shows(outer):
            return
        reached: list[ast.AST] = []
        match outer:
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.Match(test) if node is test:
                if not (isinstance(outer, ast.If) and ordinary_course(outer) is not None):
                    raise _Steers
            case ast.Slice():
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
            case ast.Call():
                yield from self._through_call(outer, node, is_integer)
            case ast.BinOp(op=ast.Div()):
                yield outer, False
            case ast.expr():
                reached = [outer]
        yield from ((use, is_integer) for use in reached)

    def _through_call(self, call: ast.Call, argument: ast.AST, is_integer: bool) -> Iterator[Carrier]:
        name = syntax.callee(call)
        if name in _BLIND:
            return
        if argument is not call.func:
            functions = self._functions(name)
            for function in functions or self._functions("__call__") + self._functions("forward"):
                yield from ((use, is_integer) for use in _parameter_uses(function, call, argument))
            if name in _STORING and isinstance(call.func, ast.Attribute):
                # A list is true or false by its length alone.
                uses = self._uses(call.func.value)
                yield from ((use, is_integer) for use in uses if getattr(syntax.parent(use), "test", None) is not use)
                return
            if functions:
                return
            if name == "range" or (is_integer and name not in _ARITHMETIC | _TO_FLOAT):
                raise _Steers
        yield call, name in _TO_INTEGER or (is_integer and name not in _TO_FLOAT)

    def _functions(self, name: str | None) -> list[ast.FunctionDef]:
        return [node for node in self._nodes if isinstance(node, ast.FunctionDef) and _called_as(node) == name]

    def _calls(self, function: ast.AST) -> list[ast.AST]:
        """By name and, for what is called under another, as the stack shows."""
        name = _called_as(function)
        calls = [node for node in self._nodes if name and name in (syntax.callee(node), getattr(node, "attr", None))]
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
            case ast.Attribute(attr=name):
                uses = [node for node in self._nodes if isinstance(node, ast.Attribute) and node.attr == name]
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


def _called_as(function: ast.AST) -> str | None:
    name = getattr(function, "name", None)
    return getattr(syntax.parent(function), "name", None) if name == "__init__" else name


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


def ordinary_course(statement: ast.stmt | None) -> bool | None:
    """The truth of a tested value by which a check passes, or a branch that only reports is skipped."""
    match statement:
        case ast.Assert(test):
            wanted = True
        case ast.If(test, body, orelse) if all(map(_reports, orelse)) and all(map(_reports, body)):
            wanted = any(isinstance(line, ast.Raise) for line in orelse)
        case _:
            return None
    answers = set(_operands(test, wanted))
    return answers.pop() if len(answers) == 1 else None


def _reports(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(ast.Name("StopIteration" | "SystemExit") | ast.Call(ast.Name("StopIteration" | "SystemExit"))):
            return False
        case ast.Raise() | ast.Pass() | ast.Assign(value=ast.JoinedStr()):
            return True
    return (
        isinstance(statement, ast.Expr) and syntax.shows(statement.value) and syntax.callee(statement.value) != "save"
    )


def _operands(test: ast.expr, wanted: bool) -> Iterator[bool]:
    """The truth that each operand should have, since Python does not say which one it is testing."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _operands(operand, not wanted)
        case ast.BoolOp(_, operands):
            yield from (truth for operand in operands for truth in _operands(operand, wanted))
        case _:
            yield wanted
