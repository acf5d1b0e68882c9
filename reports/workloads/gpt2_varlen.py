"""Mixed-precision GPT-2 training on batches whose length varies, which fragments the cache."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config())
optimizer = torch.optim.AdamW(model.parameters())
for length in (256, 384, 320, 640, 512, 896, 1024, 448):
    tokens = torch.randint(50257, (8, length), device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
