"""Greedy decoding, which reads back whether every sequence has finished. Pass a number to use that many beams."""

import sys

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(
        LlamaConfig(vocab_size=8000, hidden_size=1024, intermediate_size=2048, num_hidden_layers=2),
        dtype=torch.bfloat16,
    )
model.generate(
    torch.ones(256, 16, dtype=torch.long).cuda(), max_new_tokens=8, num_beams=int(sys.argv[1]) if sys.argv[1:] else 1
)
