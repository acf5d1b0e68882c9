"""Names a line by its code, so that a declaration still finds it when it has moved."""

import functools
import linecache
import re
from typing import Any

from . import origins
from .sites import Site

_BEFORE_COMMENT = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^#])*""")


def of(site: Site) -> str:
    """The shortest name that fits this line alone. A line with no source keeps its number."""
    code = _code(linecache.getline(site.path(), site.line))
    if not code:
        return str(site)
    lines, function = _find(site.path(), code, None), None
    if len(lines) > 1:
        function = origins.function(site.path(), site.line)
        lines = _find(site.path(), code, function)
    place = f"#{lines.index(site.line) + 1}" if len(lines) > 1 else ""
    return f"{site.short_file()}:{function or ''}[{code}]{place}"


def lines(site: Site, line: int | dict[str, Any]) -> list[int]:
    """The lines of the site's file that a declaration could mean."""
    if isinstance(line, int):
        return [line]
    found = _find(site.path(), line["code"], line["function"])
    return found[line["place"] - 1 : line["place"]] if line["place"] else found


def _code(line: str) -> str:
    match = _BEFORE_COMMENT.match(line)
    return match[0].strip().removesuffix(":") if match else ""


def _plain(line: str) -> str:
    """Without what a formatter changes."""
    return "".join(_code(line).split()).replace("'", '"').rstrip(",:")


@functools.cache
def _find(path: str, code: str, function: str | None) -> list[int]:
    found = _numbers(path).get(_plain(code), ())
    return [line for line in found if function is None or origins.function(path, line) == function]


@functools.cache
def _numbers(path: str) -> dict[str, tuple[int, ...]]:
    """By code, the lines that have it."""
    numbers: dict[str, tuple[int, ...]] = {}
    for number, line in enumerate(linecache.getlines(path), 1):
        if code := _plain(line):
            numbers[code] = (*numbers.get(code, ()), number)
    return numbers
