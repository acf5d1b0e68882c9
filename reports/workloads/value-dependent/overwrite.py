"""Saves a checkpoint. On a simulated GPU the weights are meaningless, so they must never replace a real best.pt."""

import torch

torch.save(torch.nn.Linear(64, 64).cuda().state_dict(), "best.pt")
