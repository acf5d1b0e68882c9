"""The source code that a frame is running."""

import ast
import dis
import functools
import itertools
import linecache
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Calls that show or store what they are given, and return nothing that depends on it but text.
SHOWING = {
    *("print", "pprint", "str", "repr", "format", "chr"),
    *("dump", "dumps", "write", "writerow"),
    *("log", "debug", "info", "warn", "warning", "warning_once", "error", "critical", "exception"),
    *("add_scalar", "add_scalars", "log_metric", "log_metrics", "set_description", "set_postfix", "plot", "save"),
}

# These give text too, but a script may well act on what a model has said.
DECODING = ("decode", "batch_decode")

_parents: dict[ast.AST, ast.AST] = {}


@functools.cache
def tree(file: str) -> ast.Module:
    """Empty where the source cannot be had."""
    command = sys.orig_argv[-len(sys.argv)] if file == "<string>" and sys.argv[:1] == ["-c"] else ""
    try:
        parsed = ast.parse("".join(linecache.getlines(file)) or command)
    except SyntaxError:
        parsed = ast.parse("")
    _parents.update((child, node) for node in ast.walk(parsed) for child in ast.iter_child_nodes(node))
    return parsed


def parent(node: ast.AST) -> ast.AST | None:
    return _parents.get(node)


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    while outer := parent(node):
        yield (node := outer)


def scope(node: ast.AST) -> ast.AST:
    return next(outer for outer in ancestors(node) if isinstance(outer, Function | ast.Module))


def callee(node: ast.AST) -> str | None:
    """The last name before the parentheses of a call."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return None


def name(node: ast.AST) -> str | None:
    """Of an attribute, of what is called, or by which a function is called."""
    match node:
        case ast.FunctionDef("__init__"):
            return getattr(parent(node), "name", None)
        case ast.FunctionDef(name) | ast.Attribute(attr=name):
            return name
    return callee(node)


@functools.cache
def by_name(module: ast.AST) -> dict[str | None, list[ast.AST]]:
    index: dict[str | None, list[ast.AST]] = {}
    for node in ast.walk(module):
        index.setdefault(name(node), []).append(node)
    return index


def origin(node: ast.AST) -> str:
    """The package from which the first name of a call such as `np.linalg.norm(x)` was imported, or nothing."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    *_, module = ancestors(node)
    return _imports(module).get(node.id, "") if isinstance(node, ast.Name) else ""


@functools.cache
def _imports(module: ast.AST) -> dict[str, str]:
    statements = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
    return {
        (alias.asname or alias.name).partition(".")[0]: (getattr(node, "module", None) or alias.name).partition(".")[0]
        for node in statements
        for alias in node.names
    }


def shows(node: ast.AST) -> bool:
    """Whether it only turns its operands into text or puts them in a log."""
    match node:
        case ast.FormattedValue() | ast.BinOp(ast.Constant(str()), ast.Mod()):
            return True
        case ast.Call() if callee(node) == "log":
            return bool(node.args or node.keywords) and origin(node) not in ("math", "numpy", "torch")
    return callee(node) in SHOWING


def running(frame: FrameType) -> list[ast.AST]:
    """The node that the frame is evaluating or, where Python does not say, each one on its line."""
    return _running(frame.f_code.co_filename, frame.f_code, frame.f_lasti, frame.f_lineno)


@functools.cache
def _running(file: str, code: CodeType, offset: int, line: int) -> list[ast.AST]:
    nodes = [node for node in ast.walk(tree(file)) if isinstance(node, ast.expr | ast.stmt)]
    if sys.version_info >= (3, 11):
        place = next(itertools.islice(code.co_positions(), offset // 2, None))
        # A method call that spans lines is placed from the method's name on.
        ends = [node for node in nodes if (node.end_lineno, node.end_col_offset) == place[1::2]]
        around = [node for node in ends if (node.lineno, node.col_offset) <= place[::2]]
        if around:
            return [around[-1]]
    return [node for node in nodes if isinstance(node, ast.expr) and node.lineno == line]


def statement(frame: FrameType) -> ast.stmt | None:
    for node in running(frame):
        return next(outer for outer in (node, *ancestors(node)) if isinstance(outer, ast.stmt))
    return None


def is_branching(frame: FrameType) -> bool:
    """Whether the frame itself tests a value, and not C code that it has called, such as `max` or a dict."""
    operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return not any(word in operation for word in ("CALL", "BINARY_"))


def is_looking_up(frame: FrameType | None) -> bool:
    """Whether the frame hashes a value to find it, as in `names[label]`, and not to collect it, as in a set."""
    return frame is not None and all(
        isinstance(node, ast.Subscript) or callee(node) == "get" for node in running(frame)
    )
