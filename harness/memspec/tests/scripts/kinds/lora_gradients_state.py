import peft

model = peft.get_peft_model(model, peft.LoraConfig(r=8, target_modules=["up", "down"]))
optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
optimizer.register_step_post_hook(spike)
for _ in range(2):
    model(batch).sum().backward()
    optimizer.step()
