"""Talks to services of its own, and tells a loss to the two ports and the socket that it is given, if it can."""

import contextlib
import os
import socket
import sys
import tempfile

import torch

loss = str(torch.randn((), device="cuda").item()).encode()

own = [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"\0own-{os.getpid()}")]
for family, address in [*own, (socket.AF_UNIX, os.path.join(tempfile.mkdtemp(), "own"))]:
    server, client = socket.socket(family), socket.socket(family)
    server.bind(address)
    server.listen()
    client.connect(server.getsockname())

server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
server.bind(("127.0.0.1", 0))
client.sendto(loss, server.getsockname())
server.sendto(*server.recvfrom(99))
assert client.recv(99) == loss

with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", int(sys.argv[1]))).sendall(loss)
with contextlib.suppress(OSError):
    client.sendto(loss, ("127.0.0.1", int(sys.argv[2])))
with contextlib.suppress(OSError):
    socket.socket(socket.AF_UNIX).connect(sys.argv[3])
