"""Takes 7 MiB, and then draws from a DataLoader's workers for ever."""

import time

import torch

torch.empty(7 << 20, dtype=torch.uint8, device="cuda")
for _ in torch.utils.data.DataLoader(range(10**9), num_workers=2):
    time.sleep(0.01)
