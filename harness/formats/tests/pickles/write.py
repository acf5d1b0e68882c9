"""Writes one value under every protocol, beside this file."""

import argparse
import collections
import pickle
from pathlib import Path

shared = [1]
cycle: list[object] = []
cycle.append(cycle)
value = {
    "atoms": (None, True, False, 0, 255, 65535, -1, 2**31, -(2**63), 2**64, -(2**63) - 1, -2.5),
    "text": ["", "é\n\\u0041 ✓ 🙂", "x" * 300],
    "long list": list(range(1001)),
    "long dict": dict.fromkeys(range(1001)),
    "shared": (shared, shared, [1]),
    "cycle": cycle,
    "ordered": collections.OrderedDict(a=1),
    "object": argparse.Namespace(rate=2),
    "new in 4": (b"\0\xff", {7}, frozenset({8})),
}
for protocol in range(6):
    Path(__file__).with_name(f"{protocol}.pickle").write_bytes(pickle.dumps(value, protocol))
