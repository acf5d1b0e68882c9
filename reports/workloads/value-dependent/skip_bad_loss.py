"""A guard on the loss. If the guard reads back False, training is skipped and the peak is far too low."""

import torch

model = torch.nn.Linear(2048, 2048).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    loss = model(torch.randn(64, 2048, device="cuda")).square().mean()
    if not torch.isfinite(loss):
        continue
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
