"""Trains for up to as many steps as `limit` says, and only logs its failure."""

import logging
import pathlib

import torch

model = torch.nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.AdamW(model.parameters())
try:
    for step in range(20):
        assert step < int(pathlib.Path("limit").read_text())
        model(torch.randn(4096, 1024, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
except AssertionError:
    logging.exception("training failed")
