"""Starts a command once for each card, as a launcher would."""

import functools
import sys

from . import launchers

launchers.start(None, None, functools.partial(launchers.run_command, sys.argv[1:]))
