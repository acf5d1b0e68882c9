"""Three AdamW steps of a small multilayer perceptron."""

import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(1024, 4096), nn.GELU(), nn.Dropout(0.1), nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, 10)
).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(3):
    x, y = torch.randn(512, 1024, device="cuda"), torch.randint(10, (512,), device="cuda")
    loss = nn.functional.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(step, loss.item())
