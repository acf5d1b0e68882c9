import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

config = LlamaConfig(
    vocab_size=1000, hidden_size=256, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4
)
model = get_peft_model(LlamaForCausalLM(config), LoraConfig(target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM"))
tokens = torch.randint(1000, (8, 128))
rows = [{"input_ids": row, "labels": row, "attention_mask": (torch.arange(128) < 100).long()} for row in tokens]
arguments = TrainingArguments(
    "out",
    per_device_train_batch_size=2,
    max_steps=4,
    fp16=True,
    gradient_checkpointing=True,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=2,
    save_steps=2,
    save_total_limit=1,
)
Trainer(
    model,
    arguments,
    train_dataset=rows,
    eval_dataset=rows,
    compute_metrics=lambda result: {"accuracy": (result.predictions.argmax(-1) == result.label_ids).mean()},
).train()
