"""The Trainer with an all-ones attention mask, which transformers reads back to pick an attention kernel."""

import tempfile

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

config = LlamaConfig(
    vocab_size=8000,
    hidden_size=1024,
    intermediate_size=3072,
    num_hidden_layers=8,
    num_attention_heads=16,
    num_key_value_heads=4,
    max_position_embeddings=4096,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
rows = [
    {
        "input_ids": torch.randint(8000, (4096,)),
        "labels": torch.randint(8000, (4096,)),
        "attention_mask": torch.ones(4096, dtype=torch.long),
    }
    for _ in range(12)
]
arguments = TrainingArguments(
    tempfile.mkdtemp(), per_device_train_batch_size=4, max_steps=3, bf16=True, report_to=[], save_strategy="no"
)
Trainer(model, arguments, train_dataset=rows).train()
