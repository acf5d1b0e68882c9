"""The transformers Trainer, sharded by FSDP if there is an argument. It prints how many weights a rank holds."""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

config = LlamaConfig(
    vocab_size=1024, hidden_size=256, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4
)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(1024, (32, 128))]
options = {"max_steps": 2, "eval_strategy": "steps", "eval_steps": 2, "save_steps": 2, "logging_steps": 1}
if sys.argv[1:]:
    options |= {"fsdp": "full_shard auto_wrap"}
arguments = TrainingArguments("out", per_device_train_batch_size=2, **options)
trainer = Trainer(LlamaForCausalLM(config), arguments, train_dataset=rows, eval_dataset=rows)
whole = sum(weight.numel() for weight in trainer.model.parameters())
trainer.train()
held = sum(getattr(weight, "_local_tensor", weight).numel() for weight in trainer.model.parameters())
sys.stderr.write(f"rank {arguments.process_index} holds 1/{round(whole / held)}\n")
