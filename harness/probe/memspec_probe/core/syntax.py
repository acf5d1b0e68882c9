"""What the source says of the statements around a line."""

import ast
import builtins
import functools
import linecache
from collections.abc import Iterable
from types import FrameType


@functools.cache
def _statements(file: str) -> list[ast.stmt]:
    """The outermost first."""
    try:
        return [node for node in ast.walk(ast.parse("".join(linecache.getlines(file)))) if isinstance(node, ast.stmt)]
    except (SyntaxError, ValueError, RecursionError):
        return []


@functools.cache
def around(file: str, line: int) -> list[ast.stmt]:
    """Those within the line's own function, the innermost first."""
    found: list[ast.stmt] = []
    for node in _statements(file):
        if node.lineno <= line <= (node.end_lineno or 0):
            found = [] if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else [node, *found]
    return found


def _of(frame: FrameType) -> list[ast.stmt]:
    return around(frame.f_code.co_filename, frame.f_lineno or 0)


def is_in_while(frames: Iterable[FrameType]) -> bool:
    """Whether the innermost loop around these frames takes its turns from no iterator."""
    loops = (node for frame in frames for node in _of(frame) if isinstance(node, (ast.For, ast.While)))
    return isinstance(next(loops, None), ast.While)


def raises(file: str, line: int) -> bool:
    return any(isinstance(node, (ast.Raise, ast.Assert)) for node in around(file, line))


def awaits_own_exception(frame: FrameType) -> bool:
    """Whether it is in a `try` for the end of an iterator, or for an exception that is none of Python's."""
    handlers = (handler for node in _of(frame) if isinstance(node, ast.Try) for handler in node.handlers)
    names = (it.id for handler in handlers if handler.type for it in ast.walk(handler.type) if isinstance(it, ast.Name))
    return any(name == "StopIteration" or not hasattr(builtins, name) for name in names)
