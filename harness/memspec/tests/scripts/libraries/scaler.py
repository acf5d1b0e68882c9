import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

embedding = nn.Embedding(1000, 256).cuda()
layers = nn.ModuleList(nn.TransformerEncoderLayer(256, 4, batch_first=True) for _ in range(3)).cuda()
parameters = [*embedding.parameters(), *layers.parameters()]
optimizer, scaler = torch.optim.AdamW(parameters), torch.GradScaler()
for _ in range(3):
    with torch.autocast("cuda", torch.float16):
        x = embedding(torch.randint(1000, (16, 128), device="cuda"))
        for layer in layers:
            x = checkpoint(layer, x, use_reentrant=False) + x[:, :1] + x[0]
        loss = x.float().square().mean()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(parameters, 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
