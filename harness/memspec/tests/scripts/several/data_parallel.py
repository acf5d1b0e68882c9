import torch
from torch import nn

model = nn.DataParallel(nn.Sequential(nn.Linear(8192, 8192, device="cuda"), nn.BatchNorm1d(8192, device="cuda")))
optimizer = torch.optim.Adam(model.parameters())
shares = set()
model.module.register_forward_hook(lambda _, inputs, __: shares.add((inputs[0].device.index, len(inputs[0]))))
for _ in range(2):
    model(torch.randn(12, 8192)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
assert shares == {(0, 4), (1, 4), (2, 4)}, shares
