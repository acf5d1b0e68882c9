"""This process's line to memspec, which pairs the ranks' messages and knows when none of them can go on."""

import contextlib
import itertools
import json
import os
import socket
import struct
import threading
from typing import Any

from ..core import journal, sites
from ..core.settings import settings

# A ticket or a rank, and the length of what follows.
_HEADER = struct.Struct("<QQ")
# The ticket of the message that ends a rank.
_END = 0
_LAST_TO_GIVE_UP = 1 << 62

# The ranks that run, once this process has joined them.
running: frozenset[int] = frozenset()
world = 0
_line: socket.socket | None = None
_tickets = itertools.count(_END + 1)
# Plain bytes, so that their arrival does not move the garbage collector's schedule.
_replies: dict[int, bytes] = {}
_news = threading.Condition()
_sending = threading.Lock()


def tell(request: str, payload: bytes = b"", **fields: Any) -> int:
    """Gives the ticket that a reply will bear."""
    ticket = next(_tickets)
    header = json.dumps({"ticket": ticket, "length": len(payload), "request": {request: fields}})
    with _sending:
        (_line or _connect()).sendall(b"%s\n%s" % (header.encode(), payload))
    return ticket


def ask(request: str, **fields: Any) -> Any:
    return json.loads(_reply(tell(request, **fields)))


def post(channel: str, members: list[int], call: str, payload: bytes, wants_reply: bool) -> int:
    """Adds this rank's part to the oldest exchange on a channel that lacks it. All `members` must make one call."""
    site = str(sites.users())
    return tell("post", payload, channel=channel, members=members, call=call, site=site, wants_reply=wants_reply)


def collect(ticket: int, patience: int | None = None, is_blocking: bool = True) -> dict[int, memoryview]:
    """Each member's part. If no rank can go on, the one with the least `patience` gets the parts that there are."""
    if is_blocking and ticket not in _replies:
        tell("wait", on=ticket, patience=patience)
    rest, parts = memoryview(_reply(ticket)), {}
    while rest:
        rank, length = _HEADER.unpack_from(rest)
        parts[rank], rest = rest[_HEADER.size : _HEADER.size + length], rest[_HEADER.size + length :]
    return parts


def collect_if_possible(ticket: int, is_blocking: bool) -> dict[int, memoryview]:
    return collect(ticket, _LAST_TO_GIVE_UP, is_blocking)


def drop(ticket: int) -> None:
    _replies.pop(ticket, None)


def poll(topic: str, value: int, progress: int) -> list[int]:
    """The values of all the ranks that come to this topic. Those that have made less `progress` may go on alone."""
    if len(running) < 2:
        return [value]
    ticket = tell("poll", str(int(value)).encode(), topic=topic)
    return [int(bytes(part)) for part in collect(ticket, progress).values()]


def wish(ranks: list[int], kind: str = "peers") -> None:
    """Has the job started again with these ranks too. It returns if they run already, or if they cannot be run."""
    if kind == "stages" or not running.issuperset(ranks):
        ask("wish", ranks=ranks, kind=kind, site=str(sites.users()))


def _reply(ticket: int) -> bytes:
    with _news:
        _news.wait_for(lambda: ticket in _replies or _END in _replies)
    if ticket not in _replies:
        journal.interrupt()
    return _replies.pop(ticket)


def _connect() -> socket.socket:
    global _line
    _line = socket.socket(socket.AF_UNIX)
    # A socket's path may be no longer than 107 bytes.
    folder = os.open(settings.folder, os.O_PATH)
    _line.connect(f"/proc/self/fd/{folder}/switchboard")
    os.close(folder)
    threading.Thread(target=_listen, args=[_line], name="memspec", daemon=True).start()
    return _line


def _listen(line: socket.socket) -> None:
    ticket = None
    while ticket != _END:
        ticket, length = _HEADER.unpack(_read(line, _HEADER.size) or _HEADER.pack(_END, 0))
        body = _read(line, length)
        with _news:
            _replies[ticket] = body
            _news.notify_all()


def _read(line: socket.socket, length: int) -> bytes:
    """Nothing, if the line closes first."""
    data = b""
    with contextlib.suppress(OSError):
        while len(data) < length and (more := line.recv(length - len(data), socket.MSG_WAITALL)):
            data += more
    return data if len(data) == length else b""


def _leave_to_parent() -> None:
    """A fork is no rank, and must not keep its parent's line open."""
    global _line, running, world, _news, _sending
    if _line:
        os.close(_line.detach())
    _line, running, _news, _sending = None, frozenset(), threading.Condition(), threading.Lock()
    world = 0
    _replies.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
journal.farewells.append(lambda: running and tell("cut"))
