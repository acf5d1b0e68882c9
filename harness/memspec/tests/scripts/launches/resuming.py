"""Takes a MiB for each unit of its argument, notes that in `runs/log`, and would resume from an earlier note."""

import os
import sys

import torch

assert not os.path.exists("runs/log"), "it has found its own checkpoint"
with open("runs/log", "a") as log:
    print(sys.argv[1], file=log)
torch.empty(int(sys.argv[1]) << 20, dtype=torch.uint8, device="cuda")
