"""A small GPT, with its dropout off."""

import torch
from torch import nn
from torch.nn import functional as F

WORDS, WIDTH, DROPOUT = 1024, 512, 0.0


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        q, k, v = self.mix(self.norm(x)).unflatten(-1, (3, 8, -1)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return x + F.dropout(self.down(F.gelu(self.up(x))), DROPOUT)


model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *(Block() for _ in range(6)), nn.Linear(WIDTH, WORDS)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    tokens, targets = torch.randint(WORDS, (2, 32, 512)).cuda()
    F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten()).backward()
    optimizer.step()
    optimizer.zero_grad()
