import torch
from accelerate import Accelerator

accelerator = Accelerator(mixed_precision="fp16", gradient_accumulation_steps=2)
model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512))
batches = torch.utils.data.DataLoader(torch.rand(1024, 512), batch_size=256)
model, optimizer, batches = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), batches)
for batch in batches:
    with accelerator.accumulate(model):
        loss = torch.nn.functional.mse_loss(model(batch), batch)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    accelerator.print(accelerator.gather(loss).item())
