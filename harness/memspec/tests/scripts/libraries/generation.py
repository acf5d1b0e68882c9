import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel

config = GPT2Config(vocab_size=500, n_embd=64, n_layer=2, n_head=2, bos_token_id=1, eos_token_id=2, pad_token_id=0)
model = GPT2LMHeadModel(config).cuda().eval()
prompt = torch.full((4, 5), 7).cuda()
for sampling in (False, True):
    tokens = model.generate(prompt, max_new_tokens=6, do_sample=sampling, top_p=0.9, num_beams=int(sys.argv[1]))
    assert tokens.shape == (4, 11)
