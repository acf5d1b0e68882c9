"""The values that the user has given for lines of the script."""

import functools
from typing import Any

from . import anchors, caveats, journal
from .caveats import Assumed
from .settings import settings
from .sites import Site

ARE_ANY = bool(settings.declarations)
ARE_TESTS = any(type(it["value"]) is bool for it in settings.declarations)


def at(site: Site, kinds: tuple[type, ...]) -> Any:
    """The one for this line, if it is of one of these types."""
    return _find(site, kinds) if ARE_ANY else None


@functools.cache
def _find(site: Site, kinds: tuple[type, ...]) -> Any:
    for declaration in settings.declarations:
        value, named = declaration["value"], declaration["site"]
        lines = anchors.lines(site, declaration["line"]) if site.is_in(declaration["file"]) else []
        if type(value) in kinds and site.line in lines:
            if len(lines) > 1:
                journal.stop(f"`{named}` names {len(lines)} lines, and the one at {site} is `{anchors.of(site)}`")
            journal.declarations_used[named] = None
            caveats.note(Assumed.DECLARED, site=site, value=str(value).lower())
            return value
    return None
