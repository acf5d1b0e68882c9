"""For two cards of 2 GiB and 200 MiB. transformers cannot load onto one that has only the latter."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments


def llama(width, layers):
    sizes = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": layers}
    return LlamaForCausalLM(LlamaConfig(vocab_size=256, num_attention_heads=4, **sizes))


ballast = [torch.empty(2 << 30, dtype=torch.uint8, device=card) for card in (0, 1)]
# A layer has seven matrices of 1 MiB, so the model has over 224 MiB.
llama(512, 32).save_pretrained("large")
model = LlamaForCausalLM.from_pretrained("large", device_map="auto")
assert set(model.hf_device_map.values()) == {0, 1}, model.hf_device_map
for card in (0, 1):
    weights = sum(weight.nbytes for weight in model.parameters() if weight.device.index == card)
    assert 0 <= torch.cuda.memory_allocated(card) - ballast[card].nbytes - weights < 1 << 20
assert model.generate(torch.ones(1, 4, dtype=torch.long, device=0), min_new_tokens=2, max_new_tokens=2).shape == (1, 6)
del model

rows = [{"input_ids": [1] * 16, "labels": [1] * 16}] * 8
model, cards = llama(64, 1), set()
model.model.register_forward_hook(lambda _, __, output: cards.add(output[0].device.index))
Trainer(model, TrainingArguments("out", per_device_train_batch_size=2, max_steps=2), train_dataset=rows).train()
assert cards == {0, 1}, cards
