optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
model.down.register_forward_hook(spike)
for _ in range(2):
    with torch.autocast("cuda", torch.bfloat16):
        model(batch).sum().backward()
    optimizer.step()
