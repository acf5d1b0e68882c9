"""Python imports this as it starts, since `memspec run` puts this folder first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

from memspec_probe import start

start.install()

# The environment's own module of this name would otherwise be hidden.
_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if (_spec := importlib.machinery.PathFinder.find_spec(__name__, _others)) and _spec.loader:
    _spec.loader.exec_module(importlib.util.module_from_spec(_spec))
