"""Finds the ranks that a script's own files single out, as `if rank == 5` and `sizes[rank]` do.

It only adds ranks to run. No verdict rests on its finding nothing.
"""

import ast
import operator
import re
import sys
import tokenize
from collections.abc import Callable, Iterator
from typing import Any

from .. import journal, sites
from . import switchboard

# The last word of whatever gives a rank or a count of them: a variable, an attribute, a function or a key.
_LOCAL = re.compile(r"(get_)?(node_)?local_(rank|process_index)", re.IGNORECASE)
_GLOBAL = re.compile(r"_?(get_)?((global|ddp|world|my)_)?rank|process_index|SLURM_PROCID", re.IGNORECASE)
_WORLD = re.compile(r"(get_)?(ddp_)?world(_size)?|num_processes", re.IGNORECASE)
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv},
    **{ast.Mod: operator.mod, ast.BitAnd: operator.and_, ast.Eq: operator.eq, ast.NotEq: operator.ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items},
}
_DEEPEST = 4


class _Unknowable(Exception):
    pass


def wish(world: int, each: int) -> None:
    """Sorts the ranks by how their tests go, and asks for one of each sort, or for all where that cannot be told."""
    columns, unknowable = {}, []
    for file in map(_File, _files()):
        for test in file.tests():
            site = sites.Site(file.path, test.lineno)
            try:
                columns[site, test] = [repr(file.value(test, (rank, rank % each, world))) for rank in range(world)]
            except (_Unknowable, ArithmeticError, LookupError, TypeError):
                unknowable.append(site)
    firsts: dict[tuple[str, ...], int] = {}
    sorts = [firsts.setdefault(outcomes, rank) for rank, outcomes in enumerate(zip(*columns.values(), strict=True))]
    switchboard.tell("sorts", sorts=sorts)
    switchboard.wish(list(range(world)) if unknowable else [], "others")
    switchboard.wish(sorted(set(sorts) - {sorts[rank] for rank in switchboard.running if sorts}), "others")
    missed = [site for (site, _), all_ in columns.items() if set(all_) - {all_[rank] for rank in switchboard.running}]
    for site in (*unknowable, *missed):
        journal.assumptions[f"no rank that {site} singles out takes more than those that were run"] = None


def _files() -> list[str]:
    paths = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
    return sorted({path for path in paths if path and path.endswith(".py") and sites.is_users(path)})


class _File:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with tokenize.open(path) as text:
                self._tree = ast.parse(text.read())
        except (OSError, SyntaxError):
            self._tree = ast.parse("")
        self._definitions = dict(_definitions(self._tree))

    def tests(self) -> Iterator[ast.expr]:
        for node in ast.walk(self._tree):
            if isinstance(node, (ast.If, ast.IfExp)) and isinstance(node.test, ast.BinOp) and self._is_rank(node.test):
                yield ast.copy_location(ast.Compare(node.test, [ast.Eq()], [ast.Constant(0)]), node)
            elif isinstance(node, ast.Compare) and not isinstance(node.ops[0], (ast.Is, ast.IsNot)):
                yield from [node] * any(map(self._is_rank, (node.left, *node.comparators)))
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and self._is_rank(node.slice):
                yield from [node] * self._is_table(node.value)

    def _is_table(self, node: ast.expr) -> bool:
        return isinstance(self._definitions.get(_word(node), node), (ast.List, ast.Tuple, ast.Dict))

    def _is_rank(self, node: ast.expr, depth: int = 0) -> bool:
        """Or arithmetic on one."""
        if isinstance(node, ast.BinOp):
            return self._is_rank(node.left, depth) or self._is_rank(node.right, depth)
        if _LOCAL.fullmatch(word := _word(node)) or _GLOBAL.fullmatch(word):
            return True
        return word in self._definitions and depth < _DEEPEST and self._is_rank(self._definitions[word], depth + 1)

    def value(self, node: ast.expr, numbers: tuple[int, int, int], depth: int = 0) -> Any:
        """Given the rank, the local rank and the world's size. It runs none of the script's code."""

        def of(part: ast.expr) -> Any:
            return self.value(part, numbers, depth)

        word = _word(node)
        for pattern, number in zip((_GLOBAL, _LOCAL, _WORLD), numbers, strict=True):
            if pattern.fullmatch(word):
                return number
        match node:
            case ast.Constant(constant):
                return constant
            case ast.UnaryOp(ast.USub(), operand):
                return -of(operand)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return list(map(of, items))
            case ast.Dict(keys, items):
                return {of(key): of(item) for key, item in zip(keys, items, strict=True) if key}
            case ast.Subscript(table, place) if not word:
                return of(table)[of(place)]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](of(left), of(right))
            case ast.Compare(left, signs, others):
                terms = list(map(of, (left, *others)))
                return all(_OPERATORS[type(sign)](*pair) for sign, *pair in zip(signs, terms, terms[1:], strict=False))
        if word in self._definitions and depth < _DEEPEST:
            return self.value(self._definitions[word], numbers, depth + 1)
        raise _Unknowable


def _definitions(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Assign)):
        for target in node.targets:
            match target, node.value:
                case ast.Tuple(names), ast.Tuple(parts):
                    yield from ((_word(name), part) for name, part in zip(names, parts, strict=False) if _word(name))
                case ast.Name() | ast.Attribute(), value:
                    yield _word(target), value


def _word(node: ast.expr) -> str:
    match node:
        case ast.Name(word) | ast.Attribute(_, word) | ast.Subscript(_, ast.Constant(str(word))):
            return word
        case ast.Call(function, [first, *_]) if _word(function) == "int":
            return _word(first)
        case ast.Call(function, [ast.Constant(str(word)), *_]) if _word(function) in ("get", "getenv"):
            return word
        case ast.Call(function):
            return _word(function)
    return ""
