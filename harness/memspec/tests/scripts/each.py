"""Runs each script that it is given in a fork, so that PyTorch is imported once, and prints what the probe reported."""

import os
import runpy
import sys
import traceback

import torch._dynamo  # noqa: F401
from memspec_probe.core import journal
from memspec_probe.core.settings import settings

# To the probe, a `for` would be a loop of the scripts' own, with rounds still to come.
scripts = sys.argv[1:]
while scripts:
    script = scripts.pop(0)
    if not (child := os.fork()):
        try:
            runpy.run_path(script, run_name="__main__")
        except journal.Ended:
            pass
        except BaseException as error:
            sys.last_value = error
            traceback.print_exc()
        journal.stop(None)
    os.waitpid(child, 0)
    with open(f"{settings.folder}/{child}.entry") as entry:
        print("\nentry", entry.read(), flush=True)
    # With no reads to find, memspec runs this only once.
    os.remove(entry.name)
