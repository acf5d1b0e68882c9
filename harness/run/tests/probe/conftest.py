"""Tests of the probe's logic. They need no PyTorch, and no memspec around them."""

import pathlib
import sys

sys.dont_write_bytecode = True
sys.path.append(str(pathlib.Path(__file__).parents[3] / "probe"))
