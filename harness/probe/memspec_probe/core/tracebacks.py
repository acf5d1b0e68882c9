"""Shows a script's errors as Python alone would."""

import sys
from types import TracebackType

from . import sites
from .journal import Ended


def install() -> None:
    show = sys.excepthook

    def show_plainly(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if kind is not Ended:
            _strip_all(error, set())
            show(kind, error, error.__traceback__)

    sys.excepthook = show_plainly


def _strip_all(error: BaseException | None, seen: set[int]) -> None:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        error.__traceback__ = _stripped(error.__traceback__)
        _strip_all(error.__cause__, seen)
        _strip_all(error.__context__, seen)


def _stripped(first: TracebackType | None) -> TracebackType | None:
    entries, trace = [], first
    while trace:
        entries.append((trace, trace.tb_frame.f_code.co_filename))
        trace = trace.tb_next
    if entries and sites.is_probes_work(entries[-1][1]):
        return first
    for entry, file in reversed(entries):
        if not file.startswith(sites.PROBE):
            entry.tb_next, trace = trace, entry
    return trace
