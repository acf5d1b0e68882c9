"""Trials must differ in nothing but their stand-ins."""

import random
from typing import Any

from .table import Integration, Patch


def _seed(module: Any) -> None:
    module.seed(0)
    # Where a generator that is made with no seed, as by `default_rng()`, gets one.
    module.bit_generator.randbits = random.Random(0).getrandbits


INTEGRATION = Integration("numpy", "2.4", [Patch("numpy.random", _seed, "its draws differ from trial to trial")])
