"""Tells memspec how far the script has come, if it asked. Nothing else depends on the clock."""

import contextlib
import json
import os
import time

from ..core.settings import settings
from . import allocator, steps

_FILE = os.path.join(settings.folder, "progress")
_IS_WANTED = os.path.exists(_FILE)
_SECONDS = 0.5
_due = 0.0


def show(doing: str) -> None:
    global _due
    if _IS_WANTED and time.monotonic() >= _due:
        _due = time.monotonic() + _SECONDS
        state = {"doing": doing, "steps": steps.count(), "peak_reserved": allocator.total("peak_reserved")}
        with contextlib.suppress(OSError), open(_FILE, "w", encoding="utf-8", errors="replace") as file:
            file.write(json.dumps(state, ensure_ascii=False))
