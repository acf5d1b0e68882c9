"""Statements that test a value only to raise an error or to report it."""

import ast
from collections.abc import Iterator

from . import syntax

# A message may be made with these. Any other call may be the very work that the test guards.
_WORDING = {"item", "tolist", "len", "round", "int", "float", "type", "join", "min", "max", "mean", "sum", "time"}


def ordinary_course(statement: ast.AST | None) -> bool | None:
    """The truth of a tested value by which a check passes, or a branch that only reports is skipped."""
    match statement:
        case ast.Assert(test):
            wanted = True
        case ast.If(test, body, orelse) if all(map(_reports, (*body, *orelse))):
            wanted = any(isinstance(line, ast.Raise) for line in orelse)
        case _:
            return None
    answers = set(_operands(test, wanted))
    return answers.pop() if len(answers) == 1 else None


def _reports(statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(ast.Name("StopIteration" | "SystemExit") | ast.Call(ast.Name("StopIteration" | "SystemExit"))):
            return False
        case ast.Raise() | ast.Pass():
            return True
        case ast.Assign(value=ast.JoinedStr() as message) | ast.Expr(message):
            return all(map(_is_wording, ast.walk(message)))
    return False


def _is_wording(node: ast.AST) -> bool:
    name = syntax.callee(node)
    return not isinstance(node, ast.Call) or name in _WORDING or (syntax.shows(node) and name != "save")


def _operands(test: ast.expr, wanted: bool) -> Iterator[bool]:
    """The truth that each operand should have, since Python does not say which one it is testing."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _operands(operand, not wanted)
        case ast.BoolOp(_, operands):
            yield from (truth for operand in operands for truth in _operands(operand, wanted))
        case _:
            yield wanted
